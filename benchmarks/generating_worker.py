"""A real worker whose parses and token vectors are random."""

from typing import TYPE_CHECKING

import numpy as np

from shared.settings import Settings
from worker.app import STAGES, WorkerOptions, serve
from worker.graphs.parses import ROOT
from worker.graphs.ragged import expand, offsets_of

if TYPE_CHECKING:
    from worker.stages.context import Job

_WIDTH, _RELATIONS = 768, 45


def parse(job: "Job") -> str:
    from worker.stages.inputs import sentences_of  # here, so that the supervisor loads no torch

    texts = [sentence.text.split() for sentence in sentences_of(job)]
    random, lengths = np.random.default_rng(job.lease.job_id), np.array(list(map(len, texts)))
    offsets = offsets_of(lengths)
    place, sentence = expand(np.zeros_like(lengths), lengths)
    heads = np.where(place, offsets[sentence] + random.integers(place.clip(min=1)), ROOT)
    spans = np.stack([offsets[:-1], offsets[:-1] + 1, offsets[1:] - 2, offsets[1:] - 1], 1)
    words = [f"w{n}" for n in random.zipf(1.2, len(place))]
    tags = [f"t{n}" for n in (_RELATIONS ** random.random(len(place))).astype(int)]
    strings = {"words": words, "lemmas": words, "relations": tags, "pos": tags, "ner": tags}
    arrays = {"offsets": offsets, "heads": heads, "spans": spans.reshape(-1, 2, 2)}
    return job.publish(arrays, strings | {"types": [""] * 2 * len(texts)})


def encode(job: "Job") -> str:
    tokens = len(job.inputs(job.lease.payload["parses"])[0].arrays["heads"])
    vectors = np.random.default_rng(job.lease.job_id).random((tokens, _WIDTH), dtype=np.float32)
    return job.publish({"vectors": vectors - 0.5, "rows": np.arange(tokens)})


if __name__ == "__main__":
    own = {kind: f"benchmarks.generating_worker:{kind}" for kind in ("parse", "encode")}
    serve(Settings.from_environment(), WorkerOptions(), STAGES | own)
