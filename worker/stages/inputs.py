"""A job's inputs, as the objects that they were."""

import sys
from collections.abc import Sequence
from typing import Any

import torch

from shared.datasets.example import Sentence
from shared.store.arrays import Artifact
from shared.store.examples import load_sentences
from worker.graphs.examples import ExampleGraphs
from worker.graphs.knowledge import Knowledge
from worker.graphs.parses import Parses
from worker.stages.context import Job
from worker.stages.evaluation import Evaluation
from worker.training.features import FeatureTable, TokenVectors
from worker.training.trainer import TrainingData


def sentences_of(job: Job) -> list[Sentence]:
    shard = (job.lease.payload[key] for key in ("dataset_hash", "start", "stop"))
    with job.database.read() as connection:
        return load_sentences(connection, *shard)


def parses_of(job: Job) -> Parses:
    shards = []
    for key in job.lease.payload["parses"]:
        (shard,) = job.inputs([key])
        # A large dataset has millions of tokens, and few distinct words and tags.
        strings: dict[str, Any] = {
            name: list(map(sys.intern, values)) for name, values in shard.meta.items()
        }
        shards.append(Parses.from_stored(shard.arrays, strings))
    return Parses.join(shards)


def feature_table(shards: Sequence[Artifact], device: torch.device) -> FeatureTable:
    return FeatureTable([TokenVectors(**shard.arrays) for shard in shards], device)


def training_data(
    inputs: Sequence[Artifact], evaluation: Evaluation, device: torch.device
) -> TrainingData:
    """`inputs` are a cell's graph, and then the shards of its features."""
    graphs, *shards = inputs
    return TrainingData(
        feature_table(shards, device),
        ExampleGraphs.from_stored(graphs.arrays, graphs.meta),
        evaluation.positions("train"),
        evaluation.train_classes(),
        evaluation.positions("dev"),
        evaluation.dev_score,
    )


def knowledge_of(links: Artifact) -> Knowledge:
    arrays = links.arrays
    return Knowledge(
        arrays["offsets"], arrays["rows"], arrays["edges"], tuple(links.meta["properties"])
    )
