"""The example plug-in, installed as a user's would be."""

import csv
import json
import os
import shutil
import sys
from contextlib import contextmanager

import pytest

from recli import plugins
from recli.orchestrator.analysis.resampling import Resampler
from recli.shared.errors import InputError, RecliError
from recli.shared.metrics import score
from recli.shared.registry import installed, require
from recli.worker.inputs.parses import ROOT, Parses
from recli.worker.pipeline.graphs.building import build_graph
from tests.support.data import DEMO
from tests.support.grids import column, plan, rows
from tests.support.processes import pip_install, recli, run
from tests.test_docs import DOCS, blocks
from tests.worker.strategies import sentence

EXAMPLE = DOCS.parent / "examples" / "plugin"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return pip_install(EXAMPLE, tmp_path_factory.mktemp("plugin"))


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "plugin")


@contextmanager
def here(folder):
    """As if it were installed for this process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        installed.cache_clear()
        try:
            yield
        finally:
            installed.cache_clear()
            for name in [name for name in sys.modules if name.startswith("recli_example")]:
                del sys.modules[name]


def test_only_a_worker_that_has_it_takes_its_jobs(
    folder, redis_server, sqlite, tmp_path, monkeypatch
):
    monkeypatch.setenv("RECLI_BROKER_URL", redis_server.url)
    with DEMO.open(encoding="utf-8") as file:
        lines = [f"__label__{row['label']} {row['text']}\n" for row in csv.DictReader(file)]
    (data := tmp_path / "mine.txt").write_text("".join(lines), "utf-8")
    flags = "--graphs syn+skip --features glove --models mean-gnn --metric worst_recall --trials 0"
    flags += " --seeds 1 --set layer=film --set hidden=32 --set mean_weight=0.5 --epochs 4"
    with here(folder):
        run("submit-grid", "--dataset", data, *flags.split(), "--detach")

    options = ["worker", "--slots", 2, "--threads", 1, "--exit-when-idle", 1]
    assert "lacks a plug-in" in recli(*options).stderr
    assert sorted(column(sqlite, "SELECT kind FROM jobs WHERE attempts > 0")) == [
        "encode",
        "parse",
        "parse",
    ]
    assert "where recli-example==0.1.0+" in run("status").stdout
    recli(*options, env=os.environ | {"PYTHONPATH": str(folder)})
    assert column(sqlite, "SELECT state FROM grids") == ["done"]

    assert "worst_recall" in run("results").stdout
    run("export", "--out", tmp_path / "model")
    assert "recli-example==0.1.0" in run("predict", tmp_path / "model", DEMO, status=2).stderr
    with here(folder):
        assert "recall of the worst label" in run("compare").stdout
        found = json.loads(run("predict", tmp_path / "model", data, "--format", "json").stdout)
    best = "SELECT example_id, confidence FROM predictions JOIN results ON run_id = best_run_id"
    stored, confidences = dict(rows(sqlite, best)), {row["id"]: row["confidence"] for row in found}
    assert len(stored) == 180 and {n: confidences[n] for n in stored} == pytest.approx(
        stored, abs=1e-4
    )


def test_an_edit_changes_the_keys_of_the_jobs_that_use_it_and_no_others(folder):
    def jobs():
        with here(folder):
            return plan(graphs="syn,skip", vary={"layer": ["gcn", "cheb"]}, seeds=1).jobs

    before = jobs()
    with (folder / "recli_example" / "graphs.py").open("a") as file:
        file.write("# edited\n")
    changed = [
        job.outline().title for job, old in zip(jobs(), before, strict=True) if job.key != old.key
    ]
    assert len(changed) == 4 and all("skip" in title or "cheb" in title for title in changed)
    with here(folder), pytest.raises(InputError, match="has changed"):
        require(before[-1].plugins)


def test_a_graph_can_be_tried_against_the_papers(folder):
    with here(folder):
        assert len(plan(graphs="paper,skip,syn").cells) == 18
        assert (
            "skip,second,0,Ada,2,Bo"
            in run("graph", "<e1>Ada</e1> met <e2>Bo</e2>", "--graph=skip", "--format=csv").stdout
        )


def test_its_metric_is_resampled_as_it_is_scored(folder):
    gold, predicted = list("aabbcc" * 9), list("abbbcc" * 6 + "aabbcc" * 3)
    with here(folder):
        drawn = Resampler(range(54), gold, "worst_recall", None).scores(predicted)
        assert score(gold, predicted, None, "worst_recall").overall["worst_recall"] == 2 / 3
    assert drawn.mean() == pytest.approx(2 / 3, abs=0.02) and 0.08 < drawn.std() < 0.14


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import missing_library", "missing_library"),
        ("plugin = Plugin(graphs={'syn': skip})", "already one called 'syn'"),
        ("plugin = Plugin(layers={'Big Name': skip})", "small letters"),
        ("plugin = skip", "must name a recli.plugins.Plugin"),
    ],
)
def test_a_broken_one_is_named_and_recli_goes_on(folder, code, cause):
    with (folder / "recli_example" / "__init__.py").open("a") as file:
        file.write(code)
    with here(folder):
        done = run(
            "submit-grid", "--dataset=demo", "--features=glove", "--graphs=syn+sem", "--dry-run"
        )
    assert "recli-example is left out" in done.stderr and cause in done.stderr


@pytest.mark.parametrize("edge", [(1, 2, "across"), (0, 9, "outside"), (-1, 0, "before")])
def test_a_graph_cannot_join_two_examples(edge, monkeypatch):
    own = plugins.Plugin(graphs={"own": lambda _: plugins.Graph.of_edges([edge])})
    monkeypatch.setattr("recli.shared.registry.installed", lambda: {"own==1": own})
    with pytest.raises(RecliError, match="two tokens of one sentence"):
        build_graph("own", Parses.join([sentence([ROOT, 0])] * 2))


def test_the_manual_shows_the_examples_own_code():
    files = "\n".join(path.read_text() for path in EXAMPLE.rglob("*.*") if path.suffix != ".pyc")
    shown = "".join(blocks("extending.md", "python") + blocks("extending.md", "toml")).splitlines()
    assert [line for line in shown if line not in files and "Plugin" not in line] == []
    assert all(getattr(plugins, name) for name in plugins.__all__)
