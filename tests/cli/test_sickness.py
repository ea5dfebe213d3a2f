"""Real workers, of which some are sick."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.cli.test_embedded import PLAIN
from tests.support.grids import rows
from tests.support.processes import recli, run, sql
from tests.support.servers import wait_until
from tests.support.stages import results_of

SCORES = """SELECT seed, train_loss, e.dev_score, test_score
            FROM runs JOIN epochs e USING (run_id) WHERE grid = '{}' ORDER BY seed, epoch"""


@pytest.fixture
def start_worker(redis_server, tmp_path, monkeypatch):
    monkeypatch.setenv("RECLI_BROKER_URL", redis_server.url)
    monkeypatch.setenv("RECLI_LEASE_SECONDS", "9")
    with ExitStack() as stack:

        def start(*flags, **variables):
            command = [sys.executable, "-m", "tests.chaos.worker", "--slots=1", "--threads=1"]
            root, own = Path(__file__).parents[2], os.environ | variables
            process = stack.enter_context(subprocess.Popen([*command, *flags], cwd=root, env=own))
            stack.callback(process.terminate)
            return process

        yield start


def status():
    return " ".join(run("status").stdout.split())


def test_a_sick_worker_changes_no_score_and_is_named(start_worker, tmp_path):
    (sickness := tmp_path / "sickness").write_text("nan")
    sick = start_worker(RECLI_TEST_SICKNESS=str(sickness))
    named = f"-{sick.pid}-"

    def submit(name, epochs, seeds, *flags):
        run(*PLAIN, "--name", name, "--epochs", epochs, "--seeds", seeds, *flags)

    submit("nan", 2, 2, "--detach")
    wait_until(lambda: "waiting for a healthy worker on" in status())
    assert "is sick, and takes no job: It gave NaN" in status().rpartition(named)[2]
    start_worker()
    submit("nan", 2, 2)
    assert "It gave NaN" in status() and sql("SELECT 1 FROM jobs WHERE failures > 0") == []

    sickness.write_text("unexplained")  # which no checkup finds
    wait_until(lambda: "is sick" not in status())
    submit("unexplained", 3, 8)
    wait_until(lambda: "takes no job: It failed" in status())
    assert "other workers then finished. The last: OSError" in status().rpartition(named)[2]
    assert status().count("The worker") == 1

    calm = open_database(Site.from_environment(home=tmp_path / "calm", broker_url=""))
    for name, epochs, seeds in (("nan", 2, 2), ("unexplained", 3, 8)):
        results_of(calm, name=name, seeds=seeds, set={"hidden": 32, "epochs": epochs})
        disturbed = rows(open_database(Site.from_environment()), SCORES.format(name))
        assert len(disturbed) == epochs * seeds and disturbed == rows(calm, SCORES.format(name))


def test_an_embedded_grid_does_what_fits_and_then_stops_with_the_cause(monkeypatch):
    monkeypatch.setenv("RECLI_MEMORY", "1G")
    said = recli(*PLAIN[:3], *PLAIN[5:], "--epochs", 1, "--vary", "hidden=8,4096", status=2).stderr
    assert "fits no worker" in said and "the largest has 1.0 GB" in said
    assert sorted(row["seeds"] for row in sql("SELECT seeds FROM results")) == [0, 2]
