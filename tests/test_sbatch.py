"""examples/worker.sbatch, with stand-ins for the worker and for SLURM."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.stubs import stub

SCRIPT = Path(__file__).parents[1] / "examples" / "worker.sbatch"
WARNING = signal.Signals["SIG" + re.search(r"--signal=B:(\w+)@", SCRIPT.read_text())[1]]
ARRAY = {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "0"}
WORKER = """
trap 'trap "" TERM; echo stopping; sleep 0.2; echo handed back; exit' TERM
echo recli "$@"
for _ in $(seq 500); do sleep 0.01; done
"""


@pytest.fixture
def run(tmp_path):
    def run(*signals, worker=WORKER, variables=()):
        """Each signal is sent once the worker has printed another line."""
        stub(tmp_path / "recli", worker)
        stub(tmp_path / "scontrol", 'echo scontrol "$@"')
        own = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7", **dict(variables)}
        command = ["bash", SCRIPT, "--queues", "train"]
        with subprocess.Popen(command, env=own, stdout=subprocess.PIPE, text=True) as job:
            printed = ""
            for number in signals:
                printed += job.stdout.readline()
                job.send_signal(number)
            printed += job.stdout.read()
        return job.returncode, re.findall(r"(?m)^(?:recli|handed|scontrol).*", printed)

    return run


@pytest.mark.parametrize(("variables", "job"), [({}, "7"), (ARRAY, "7_0")])
def test_before_the_time_limit_it_hands_back_and_then_requeues(run, variables, job):
    started = "recli worker --exit-when-idle 120 --queues train"
    expected = [started, "handed back", f"scontrol requeue {job}"]
    assert run(WARNING, variables=variables) == (0, expected)


@pytest.mark.parametrize("before", [(), (WARNING,)])
def test_scancel_hands_back_and_does_not_requeue(run, before):
    status, lines = run(*before, signal.SIGTERM)
    assert (status, lines[1:]) == (0, ["handed back"])


@pytest.mark.parametrize("status", [0, 2])
def test_an_idle_or_failed_worker_ends_the_job(run, status):
    assert run(worker=f"exit {status}") == (status, [])
