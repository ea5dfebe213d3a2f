"""What the benchmarks of a step share. It needs only the standard library."""

import os
from pathlib import Path

from recli.worker.runtime.job_environment import JOB_ENVIRONMENT


def job_environment() -> dict[str, str]:
    """A job's variables, for a process that keeps this one's GPUs and finds the benchmarks."""
    settings = {key: own for key, own in JOB_ENVIRONMENT.items() if key != "CUDA_VISIBLE_DEVICES"}
    return os.environ | settings | {"PYTHONPATH": str(Path(__file__).parents[1])}
