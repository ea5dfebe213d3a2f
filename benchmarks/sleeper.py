"""A real worker whose jobs only sleep, so that all other time is recli's own."""

import sys
import time
from typing import TYPE_CHECKING

from orchestrator import leases
from shared.settings import Settings
from worker.app import STAGES, WorkerOptions, serve

if TYPE_CHECKING:
    from worker.stages.context import Job

SECONDS = 10


def skip(job: "Job") -> None:
    leases.finish(job.database, job.lease)


def sleep(job: "Job") -> None:
    time.sleep(SECONDS)
    skip(job)


if __name__ == "__main__":
    stages = dict.fromkeys(STAGES, "benchmarks.sleeper:skip") | {
        "final": "benchmarks.sleeper:sleep"
    }
    serve(Settings.from_environment(), WorkerOptions(slots=int(sys.argv[1]), gpus=[]), stages)
