"""A job's inputs, as the objects that they were."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from recli.orchestrator.queue.lookup import find_job
from recli.shared.arrays import Artifact
from recli.shared.datasets.example import Sentence
from recli.shared.registry import MODELS
from recli.shared.specs.jobs import EncodeJob, ParseJob
from recli.shared.specs.models import BowConfig, Reads
from recli.shared.specs.recipe import Recipe
from recli.shared.specs.settings import Params
from recli.shared.store.examples import load_sentences
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.inputs.parses import Parses, Passage
from recli.worker.pipeline.graphs.entity_nodes import Knowledge
from recli.worker.stages.context import Job
from recli.worker.stages.evaluation import Evaluation
from recli.worker.training.trainer import Learner, Trainer, TrainingData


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


def trainer_for(
    job: Job, recipe: Recipe, evaluation: Evaluation, params: Params, seed: int
) -> Learner:
    config, (stored,) = MODELS[recipe.model].of(params), job.inputs([recipe.graph])
    graphs, encoder = ExampleGraphs.from_stored(stored.arrays, stored.meta), None
    features = job.inputs(recipe.features)
    if config.reads != Reads.VECTORS:
        graphs = replace(graphs, passages=list(map(Passage.from_stored, features[0].meta)))
        text = find_job(job.database, recipe.features[0]).spec_as(EncodeJob).features
        encoder = job.pipeline.encoder_to_train(text)
    data = TrainingData(
        FeatureTable([TokenVectors(**shard.arrays) for shard in features], job.device),
        graphs,
        evaluation.positions("train"),
        evaluation.classes_of("train"),
        evaluation.positions("dev"),
        evaluation.dev_score,
        encoder,
    )
    if isinstance(config, BowConfig):
        from recli.worker.training.bow_trainer import BowTrainer  # scikit-learn takes a second

        return BowTrainer(data, config, seed)
    return Trainer(data, config, seed, job.lease.parts)


def knowledge_of(links: Artifact) -> Knowledge:
    arrays = links.arrays
    return Knowledge(
        arrays["offsets"], arrays["rows"], arrays["edges"], tuple(links.meta["properties"])
    )
