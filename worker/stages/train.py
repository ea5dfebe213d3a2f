"""Training jobs: a trial of a cell's search, and a final run with one seed."""

import logging
import socket
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch

from orchestrator.recipe import Recipe
from orchestrator.runs import Run, RunWriter, SplitResult, open_final
from orchestrator.search import Trial, best_params
from shared.errors import RecliError
from shared.hyperparameters import Hyperparameters
from worker.stages.checkpoints import Checkpoints
from worker.stages.context import Job
from worker.stages.environment import describe_environment, peak_memory_mb
from worker.stages.evaluation import Evaluation
from worker.stages.inputs import training_data
from worker.training.loop import Diverged
from worker.training.trainer import Trainer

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
    results |= training.evaluation.unseen(results["test"])
    training.finish("complete", results, weights=training.save_weights())


def _recipe(job: Job) -> Recipe:
    with job.database.read() as connection:
        return Recipe.load(connection, job.lease.payload["recipe"])


def save_weights(job: Job, run: Run, trainer: Trainer, evaluation: Evaluation) -> str:
    meta = {
        "params": run.params,
        "labels": evaluation.classes,
        "edge_types": trainer.graphs.graph.types,
        "tags": trainer.graphs.tag_names,
    }
    return job.save(f"weights-{run.id}", trainer.model.state_dict(), meta, keep_local=False)


class _Training:
    """The job's run, picked up at its last checkpoint if it has one."""

    def __init__(self, job: Job, recipe: Recipe) -> None:
        self._job, self._metric, self._model = job, recipe.metric, recipe.model
        self._writer = RunWriter(job.database, job.lease)
        self.run = self._writer.update(
            state="running",
            finished_at=None,
            host=socket.gethostname(),
            device=str(job.device),
            environment=describe_environment(job.device),
        )
        log.info("Run %d, seed %d: %s", self.run.id, self.run.seed, self.run.params)
        self.evaluation = Evaluation(job.database, recipe)
        self._inputs = job.inputs([recipe.graph, *recipe.features])
        self._checkpoints = Checkpoints(
            job, self.run.checkpoint, lambda name: self._writer.update(checkpoint=name)
        )

    @cached_property
    def _trainer(self) -> Trainer:
        settings = Hyperparameters.among(self.run.params)
        data = training_data(self._inputs, self.evaluation, self._job.device)
        trainer = Trainer(data, settings, self.run.seed, self._model)
        self._checkpoints.resume(trainer)
        return trainer

    def fit(self, goes_on: Callable[[int, float], bool]) -> bool:
        """Whether it trained to the last epoch."""
        self._writer.rewind(self._trainer.epochs_done)
        epochs = self._trainer.epochs()
        while epoch := self._job.compute(next, epochs, None):
            number, loss, score, seconds = epoch
            log.info("Epoch %d: loss %.4f, dev %s %.4f", number, loss, self._metric, score)
            self._writer.add_epoch(number, train_loss=loss, dev_score=score, train_seconds=seconds)
            if not goes_on(number, score):
                log.info("Pruned")
                return False
            if number < self.run.params["epochs"]:
                self._checkpoints.save_if_due(self._trainer)
        return True

    def result(self, split: str) -> SplitResult:
        self._trainer.return_to_best()
        probabilities = self._job.compute(self._trainer.predict, self.evaluation.positions(split))
        return self.evaluation.result(split, probabilities)

    def save_weights(self) -> str:
        return save_weights(self._job, self.run, self._trainer, self.evaluation)

    def finish(self, state: str, results: dict[str, SplitResult], **values: Any) -> None:
        for split in results.keys() & {"dev", "test"}:
            values[f"{split}_score"] = results[split].scores.overall[self._metric]
        values["best_epoch"] = self._trainer.best_epoch if results else None
        values["peak_memory_mb"] = peak_memory_mb()
        self._job.discard(self._writer.finish(state, results, **values))
