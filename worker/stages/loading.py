"""A job's inputs, as the objects that they were."""

import sys
from collections.abc import Sequence
from typing import Any

from recli.shared.arrays import Artifact
from recli.shared.datasets.example import Sentence
from recli.shared.specs.jobs import ParseJob
from recli.shared.specs.recipe import Recipe
from recli.shared.store.examples import load_sentences
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.inputs.parses import Parses
from recli.worker.pipeline.graphs.entity_nodes import Knowledge
from recli.worker.stages.context import Job
from recli.worker.stages.evaluation import Evaluation
from recli.worker.training.trainer import TrainingData


def sentences_of(job: Job, spec: ParseJob) -> list[Sentence]:
    with job.database.read() as connection:
        return load_sentences(connection, spec.dataset_hash, spec.start, spec.stop)


def parses_of(job: Job, keys: Sequence[str]) -> Parses:
    shards = []
    for key in keys:
        (shard,) = job.inputs([key])
        # A large dataset has millions of tokens, and few distinct words and tags.
        strings: dict[str, Any] = {
            name: list(map(sys.intern, values)) for name, values in shard.meta.items()
        }
        shards.append(Parses.from_stored(shard.arrays, strings))
    return Parses.join(shards)


def vectors_of(job: Job, keys: Sequence[str]) -> list[TokenVectors]:
    return [TokenVectors(**shard.arrays) for shard in job.inputs(keys)]


def training_data(job: Job, recipe: Recipe, evaluation: Evaluation) -> TrainingData:
    (graphs,) = job.inputs([recipe.graph])
    return TrainingData(
        FeatureTable(vectors_of(job, recipe.features), job.device),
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
