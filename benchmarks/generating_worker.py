"""A real worker whose parses and token vectors are random."""

from typing import TYPE_CHECKING

import numpy as np

from recli.shared.site import Site
from recli.shared.specs.jobs import EncodeJob, ParseJob
from recli.worker.inputs.generated import random_parses
from recli.worker.runtime.app import WorkerOptions, serve
from recli.worker.stages import STAGES

if TYPE_CHECKING:
    from recli.worker.stages.context import Job

_WIDTH = 768


def parse(job: "Job", spec: ParseJob) -> str:
    from recli.worker.stages.loading import sentences_of

    lengths = np.array([len(sentence.text.split()) for sentence in sentences_of(job, spec)])
    return job.publish(*random_parses(lengths, np.random.default_rng(job.lease.job_id)).stored())


def encode(job: "Job", spec: EncodeJob) -> str:
    tokens = len(job.inputs(spec.parses)[0].arrays["heads"])
    vectors = np.random.default_rng(job.lease.job_id).random((tokens, _WIDTH), dtype=np.float32)
    return job.publish({"vectors": vectors - 0.5, "rows": np.arange(tokens)})


if __name__ == "__main__":
    own = {kind: f"benchmarks.generating_worker:{kind}" for kind in ("parse", "encode")}
    serve(Site.from_environment(), WorkerOptions(), STAGES | own)
