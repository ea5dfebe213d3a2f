"""A real worker whose parses and token vectors are random."""

from typing import TYPE_CHECKING

import numpy as np

from benchmarks.generated import random_parses
from shared.settings import Settings
from worker.app import WorkerOptions, serve
from worker.stages import STAGES

if TYPE_CHECKING:
    from worker.stages.context import Job

_WIDTH = 768


def parse(job: "Job") -> str:
    from worker.stages.inputs import sentences_of  # here, so that the supervisor loads no torch

    lengths = np.array([len(sentence.text.split()) for sentence in sentences_of(job)])
    return job.publish(*random_parses(lengths, np.random.default_rng(job.lease.job_id)).stored())


def encode(job: "Job") -> str:
    tokens = len(job.inputs(job.lease.payload["parses"])[0].arrays["heads"])
    vectors = np.random.default_rng(job.lease.job_id).random((tokens, _WIDTH), dtype=np.float32)
    return job.publish({"vectors": vectors - 0.5, "rows": np.arange(tokens)})


if __name__ == "__main__":
    own = {kind: f"benchmarks.generating_worker:{kind}" for kind in ("parse", "encode")}
    serve(Settings.from_environment(), WorkerOptions(), STAGES | own)
