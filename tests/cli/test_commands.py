import csv
import io
import json
import subprocess
import sys

import pytest

from recli.cli.views.formats import print_rows
from recli.cli.views.latex import tabular
from tests.support.processes import recli, sql
from tests.support.servers import free_port

GRID = ["submit-grid", "--dataset", "demo", "--features", "glove"]


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["--graphs", "syntax"], {}, "Did you mean 'syn'"),
        (["--set", "dropuot=0.1"], {}, "Did you mean 'dropout'"),
        (["--set", "lr"], {}, "--set takes KEY=VALUE"),
        (["--dataset", "nowhere.csv"], {}, "no dataset, file or folder named 'nowhere.csv'"),
        (["--detach"], {}, "--detach needs a cluster"),
        ([], {"RECLI_GLOVE_PATH": "/no/such/file"}, "RECLI_GLOVE_PATH"),
        ([], {"RECLI_ARTIFACTS": "/dev/null/x"}, "RECLI_ARTIFACTS"),
        ([], {"RECLI_HOME": "/dev/null/x"}, "RECLI_HOME"),
        (
            [],
            {"RECLI_DATABASE_URL": "postgresql://a:hunter22@127.0.0.1:{}/x"},
            "RECLI_DATABASE_URL",
        ),
        ([], {"RECLI_BROKER_URL": "redis://:hunter22@127.0.0.1:{}/0"}, "RECLI_BROKER_URL"),
        ([], {"RECLI_BROKER_URL": "amqp://a:hunter22@127.0.0.1"}, "RECLI_BROKER_URL"),
    ],
)
def test_bad_input_is_refused_before_anything_is_queued(monkeypatch, arguments, variables, message):
    with monkeypatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value.format(free_port()))
        refused = recli(*GRID, *arguments, status=2)
    assert message in refused.stderr and "hunter22" not in refused.stderr and not refused.stdout
    assert sql("SELECT * FROM jobs") == []


def test_a_dry_run_shows_cells_and_jobs_and_queues_nothing():
    shown = recli(*GRID, "--graphs", "syn", "--vary", "layer=gcn,rgat", "--dry-run").stdout
    assert "GloVe, syntax, layer=rgat" in shown
    assert ["final", "6", "0", "6"] in [line.split() for line in shown.splitlines()]
    assert sql("SELECT * FROM jobs") == []


def test_help_and_status_load_no_heavy_library():
    script = (
        "import sys, recli.cli.main, recli.plugins; recli.Project(), recli.load\n"
        "print(sorted({*sys.modules} & {*sys.argv}))"
    )
    heavy = ["torch", "spacy", "optuna", "celery", "alembic", "pandas"]
    assert subprocess.check_output([sys.executable, "-c", script, *heavy], text=True) == "[]\n"
    assert "no grids yet" in recli("status", status=2).stderr


def test_score_prints_json(tmp_path):
    (tmp_path / "key").write_text("1\tCause-Effect(e1,e2)\n2\tCause-Effect(e2,e1)\n")
    (tmp_path / "answers").write_text("1\tCause-Effect(e1,e2)\n2\tCause-Effect(e1,e2)\n")
    printed = recli("score", tmp_path / "key", tmp_path / "answers", "--format", "json").stdout
    assert json.loads(printed)["official_f1"] == 0.5


def test_doctor_reports_each_part(monkeypatch):
    monkeypatch.setenv("RECLI_BROKER_URL", f"redis://:hunter22@127.0.0.1:{free_port()}")
    report = recli("doctor", status=1).stdout
    assert "ok   compute" in report and "FAIL broker" in report and "hunter22" not in report


def test_text_stays_text_in_every_format(capsys):
    def printed(form):
        print_rows(["a", "a"], [["=1+1 <b>|50%_\x1b[2J", -1.5]], form)
        return capsys.readouterr().out

    assert list(csv.reader(io.StringIO(printed("csv"))))[1] == ["'=1+1 <b>|50%_\x1b[2J", "-1.5"]
    assert json.loads(printed("json")) == [{"a": "=1+1 <b>|50%_\x1b[2J", "a_": -1.5}]
    assert r"\<b\>\|50%\_" in printed("markdown")
    assert r"\textless{}b\textgreater{}\textbar{}50\%\_" in tabular(["a"], [["<b>|50%_"]])
    assert "\x1b" not in printed("table")
