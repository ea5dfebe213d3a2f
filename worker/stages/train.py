"""Training jobs: a trial of a cell's search, and a final run with one seed."""

import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import cached_property
from typing import Any

import torch

from orchestrator.recipe import Recipe
from orchestrator.runs import RunWriter, SplitResult, open_final
from orchestrator.search import Trial, best_params
from shared.errors import RecliError, Unavailable
from shared.hyperparameters import Hyperparameters
from shared.store.artifacts import DamagedArtifact
from worker.graphs.graph import Graph
from worker.stages.context import Job, read_artifact
from worker.stages.environment import describe_environment, peak_memory_mb
from worker.stages.evaluation import Evaluation
from worker.training.features import FeatureTable, TokenVectors
from worker.training.trainer import Diverged, Trainer, TrainingData

log = logging.getLogger("recli")


def trial(job: Job) -> None:
    """A trial never sees the test split."""
    recipe = _recipe(job)
    search = Trial(job.database, job.lease, recipe)
    search.open()
    training = _Training(job, recipe)
    search.attach(training.run)
    # Settings that diverge or never fit the GPU are what a search is there to rule out.
    try:
        finished = training.fit(search.goes_on)
    except Diverged as error:
        log.info("%s", error)
        training.finish("pruned", {})
    except torch.OutOfMemoryError:
        if not job.lease.is_last_try:
            raise
        log.info("Out of GPU memory on every attempt. The search goes on without this trial.")
        training.finish("failed", {})
    else:
        scores = SplitResult(training.result("dev").scores)
        training.finish("complete" if finished else "pruned", {"dev": scores})


def final(job: Job) -> None:
    recipe = _recipe(job)
    params = best_params(job.database, recipe, job.lease.payload["trials"])
    key = recipe.run_key(params, job.lease.payload["seed"])
    if not open_final(job.database, job.lease, key, params):
        log.info("An earlier run had the same settings and seed, and is reused.")
        return
    training = _Training(job, recipe)
    try:
        training.fit(lambda *_: True)
    except Diverged as error:
        raise RecliError(str(error)) from None
    results = {split: training.result(split) for split in ("dev", "test")}
    training.finish("complete", results, weights=training.save_weights())


def _recipe(job: Job) -> Recipe:
    with job.database.read() as connection:
        return Recipe.load(connection, job.lease.payload["recipe"])


class _Training:
    """The job's run, picked up at its last checkpoint if it has one."""

    def __init__(self, job: Job, recipe: Recipe) -> None:
        self._job, self._metric = job, recipe.metric
        self._writer = RunWriter(job.database, job.lease)
        self.run = self._writer.update(
            state="running",
            finished_at=None,
            host=socket.gethostname(),
            device=str(job.device),
            environment=describe_environment(job.device),
        )
        log.info("Run %d, seed %d: %s", self.run.id, self.run.seed, self.run.params)
        self._evaluation = Evaluation(job.database, recipe)
        self._inputs = job.inputs([recipe.graph, *recipe.features])
        self._checkpoint: str | None = self.run.checkpoint

    @cached_property
    def _trainer(self) -> Trainer:
        settings = {field.name: self.run.params[field.name] for field in fields(Hyperparameters)}
        trainer = Trainer(self._data(), Hyperparameters(**settings), self.run.seed)
        if self._checkpoint:
            with suppress(DamagedArtifact):  # starting over gives the same result
                saved = read_artifact(self._job.store.get(self._checkpoint))
                trainer.restore(saved.arrays, saved.meta)
                log.info("Resuming after epoch %d", trainer.epochs_done)
        return trainer

    def fit(self, goes_on: Callable[[int, float], bool]) -> bool:
        """Whether it trained to the last epoch."""
        self._writer.rewind(self._trainer.epochs_done)
        saved_at, last = time.monotonic(), self.run.params["epochs"]
        for epoch in self._trainer.epochs(self._evaluation.dev_score):
            number, loss, score, seconds = epoch
            log.info("Epoch %d: loss %.4f, dev %s %.4f", number, loss, self._metric, score)
            self._writer.add_epoch(number, train_loss=loss, dev_score=score, train_seconds=seconds)
            if not goes_on(number, score):
                log.info("Pruned")
                return False
            if (
                number < last
                and time.monotonic() - saved_at > self._job.settings.checkpoint_seconds
            ):
                self._save_checkpoint()
                saved_at = time.monotonic()
        return True

    def result(self, split: str) -> SplitResult:
        self._trainer.return_to_best()
        probabilities = self._trainer.predict(self._evaluation.positions(split))
        return self._evaluation.result(split, probabilities)

    def save_weights(self) -> str:
        meta = {
            "params": self.run.params,
            "labels": self._evaluation.classes,
            "edge_types": self._trainer.edge_types,
        }
        weights = self._trainer.model.state_dict()
        return self._job.save(f"weights-{self.run.id}", weights, meta, keep_local=False)

    def finish(self, state: str, results: dict[str, SplitResult], **values: Any) -> None:
        values |= {f"{split}_score": r.scores.overall[self._metric] for split, r in results.items()}
        values["best_epoch"] = self._trainer.best_epoch if results else None
        values["peak_memory_mb"] = peak_memory_mb()
        self._delete(self._writer.finish(state, results, **values))

    def _save_checkpoint(self) -> None:
        label = f"checkpoint-{self.run.id}-{self._job.lease.token}"
        name = self._job.save(label, *self._trainer.snapshot(), keep_local=False)
        self._writer.update(checkpoint=name)
        self._delete([self._checkpoint] if self._checkpoint else [])
        self._checkpoint = name

    def _delete(self, names: list[str]) -> None:
        for name in names:
            with suppress(Unavailable):  # `recli cache prune` finds what is left
                self._job.store.delete(name)

    def _data(self) -> TrainingData:
        graph, *shards = self._inputs
        return TrainingData(
            FeatureTable([TokenVectors(**shard.arrays) for shard in shards], self._job.device),
            Graph(
                graph.arrays["edges"],
                tuple(graph.meta["types"]),
                tuple(graph.meta["symmetric"]),
                graph.meta["clique_type"],
            ),
            graph.arrays["offsets"],
            graph.arrays["entities"],
            self._evaluation.positions("train"),
            self._evaluation.train_classes(),
            self._evaluation.positions("dev"),
        )
