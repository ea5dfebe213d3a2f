"""Whole grids, through a private Redis and a real Celery worker."""

import json
import signal

import psutil
import pytest

from recli.shared.metrics import score
from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.support.data import SMALL_BERT
from tests.support.processes import (
    alive,
    family,
    mark,
    marked_processes,
    recli,
    run,
    signal_all,
    sql,
    start,
)
from tests.support.servers import wait_until
from tests.support.stages import results_of

GRID = ["submit-grid", "--dataset", "demo", "--set", "hidden=32"]
PLAIN = [*GRID, "--graphs", "syn", "--features", "glove", "--trials", "0", "--seeds", "2"]
ENDLESS = [*PLAIN, "--epochs", "10000", "--name", "endless"]
SCORES = """SELECT seed, epoch, train_loss, e.dev_score, test_score
            FROM runs JOIN epochs e USING (run_id) ORDER BY 1, 2"""


def wait_for_training(process):
    wait_until(lambda: sql("SELECT 1 FROM runs WHERE state = 'running' AND epochs > 3"))
    return family(psutil.Process(process.pid))


def test_a_grid_from_start_to_finish(tmp_path):
    # Neither a user's own modules nor a long temporary path may get in the way.
    (tmp_path / "worker.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "__init__.py").write_text("raise SystemExit('shadowed')")
    (long_path := tmp_path / ("long" * 30)).mkdir()
    options = {"cwd": tmp_path, "env": mark(tmp_path) | {"TMPDIR": str(long_path)}}
    command = [*GRID, "--graphs", "fully+syn", "--features", f"{SMALL_BERT},glove"]
    command += ["--trials", "6", "--epochs", "9", "--seeds", "2"]
    first = recli(*command, **options)
    assert "micro-F1 without no_relation" in first.stdout and first.stdout.count("±") == 3
    wait_until(lambda: not marked_processes(tmp_path))

    cells = json.loads(run("results", "--format", "json").stdout)
    assert [cell["seeds"] for cell in cells] == [2] * 2
    assert 0.4 < max(cell["test_mean"] for cell in cells) < 1
    assert {row["state"] for row in sql("SELECT state FROM runs")} == {"complete", "pruned"}
    assert {row["state"] for row in sql("SELECT state FROM trials")} == {"COMPLETE", "PRUNED"}
    assert sql("SELECT 1 FROM runs WHERE kind = 'trial' AND test_score IS NOT NULL") == []
    kept = sql(
        "SELECT weights FROM runs WHERE seed = 1 OR run_id IN (SELECT best_run_id FROM results)"
    )
    stored = (tmp_path / "home" / "artifacts").glob("*/weights-*")
    assert {path.name for path in stored} == {row["weights"] for row in kept}

    final = sql("SELECT * FROM runs WHERE kind = 'final'")[0]
    assert json.loads(final["environment"]).keys() >= {"recli", "torch", "threads"}
    stored = sql(f"SELECT * FROM predictions WHERE run_id = {final['run_id']} AND split = 'test'")
    gold, predicted = ([row[name] for row in stored] for name in ("gold", "predicted"))
    assert len(stored) == 90
    assert score(gold, predicted, "no_relation").overall["micro_f1"] == final["test_score"]
    assert "Epoch 9" in run("logs", sql("SELECT max(job_id) AS id FROM jobs")[0]["id"]).stdout

    again = recli(*command, **options)
    assert (again.stdout, again.stderr) == (first.stdout, "")
    recli(*command, "--seeds", "3", **options)
    assert sql("SELECT count(DISTINCT run_id) AS n, max(attempts) AS most FROM jobs") == [
        {"n": 2 * 9, "most": 1}
    ]


def test_stopping_in_any_way_and_resuming_gives_the_undisturbed_scores(tmp_path, monkeypatch):
    command = [*PLAIN, "--epochs", "60"]
    monkeypatch.setenv("RECLI_CHECKPOINT_SECONDS", "0.3")
    monkeypatch.setenv("RECLI_LEASE_SECONDS", "3000")  # a resume must not have to wait it out
    with start(*command) as process:
        processes = wait_for_training(process)
        process.send_signal(signal.SIGINT)
        assert "Run the same command to resume" in process.communicate()[1]
        assert process.returncode == 130
    wait_until(lambda: not alive(processes))
    assert sql("SELECT 1 FROM jobs WHERE state = 'running' OR failures > 0") == []
    assert "no worker takes them" in run("status").stdout

    for whole_family in (False, True):
        with start(*command) as process:
            processes = wait_for_training(process)
            signal_all(processes if whole_family else [process], signal.SIGKILL)
        wait_until(lambda: not alive(processes))  # noqa: B023
    recli(*command)
    resumed = sql(SCORES)
    assert sql("SELECT 1 FROM recli_job_log WHERE text LIKE '%Resuming after epoch%'")

    monkeypatch.setenv("RECLI_HOME", str(tmp_path / "undisturbed"))
    results_of(open_database(Site.from_environment()), seeds=2, set={"hidden": 32, "epochs": 60})
    assert sql(SCORES) == resumed and len(resumed) == 120


def test_two_commands_at_once_share_their_work():
    both = [start(*PLAIN, "--epochs", 12, "--seeds", seeds) for seeds in (3, 2)]
    for process in both:
        output, errors = process.communicate()
        assert process.returncode == 0 and "±" in output, errors
    assert sql("SELECT count(DISTINCT run_id) AS n FROM runs") == [{"n": 3}]


def test_cancel_stops_a_running_command():
    with start(*ENDLESS) as process:
        processes = wait_for_training(process)
        recli("cancel", "endless")
        assert "was cancelled" in process.communicate()[1] and process.returncode == 1
    wait_until(lambda: not alive(processes))
    assert sql("SELECT DISTINCT state FROM runs") == [{"state": "cancelled"}]


def test_a_failing_job_fails_its_own_cells_and_shows_its_error(tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "config.json").write_text('{"num_hidden_layers": 2}')
    failed = recli(*PLAIN, "--epochs", 2, "--features", tmp_path / "broken", status=1)
    cells = json.loads(run("results", "--format", "json").stdout)
    assert [cell["state"] for cell in cells] == ["done", "failed"]
    job = sql("SELECT * FROM jobs WHERE state = 'failed' AND kind = 'encode'")[0]
    assert job["attempts"] == 3
    assert job["error"] in run("status").stdout and job["error"] in failed.stderr
    assert run("logs", job["job_id"]).stdout.count("--- on") == 3
    recli("retry", status=1)
    assert sql(f"SELECT attempts FROM jobs WHERE job_id = {job['job_id']}") == [{"attempts": 6}]


@pytest.mark.parametrize("damage", ["truncate", "prune"])
def test_lost_artifacts_are_rebuilt(sqlite, tmp_path, damage):
    results_of(sqlite, set={"hidden": 32, "epochs": 2})
    if damage == "prune":
        run("cache", "prune")
        assert "kept models" in run("cache", "info").stdout
    else:
        for kind in ("parse", "graph"):
            next((tmp_path / "home" / "artifacts").glob(f"*/{kind}-*")).write_bytes(b"cut")
    recli(*PLAIN, "--epochs", "2")
    assert sql("SELECT DISTINCT attempts > 1 AS again FROM jobs WHERE kind = 'graph'") == [
        {"again": 1}
    ]
    assert sql("SELECT 1 FROM jobs WHERE failures > 0") == []
