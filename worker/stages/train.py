"""Training jobs: a trial of a cell's search, and a final run with one seed."""

import logging
import socket
from collections.abc import Callable
from functools import cached_property
from typing import Any

from recli.orchestrator.queue.lookup import find_recipe
from recli.orchestrator.queue.runs import RunWriter, SplitResult, open_final
from recli.orchestrator.queue.shortage import MOST_PARTS
from recli.orchestrator.search.trials import Trial, best_params
from recli.shared.errors import RecliError
from recli.shared.registry import MODELS
from recli.shared.specs.jobs import FinalJob, TrialJob
from recli.shared.specs.recipe import Recipe
from recli.shared.states import RunState
from recli.shared.store.records import RunRecord
from recli.worker.stages.checkpoints import Checkpoints
from recli.worker.stages.context import Job
from recli.worker.stages.environment import describe_environment, peak_memory_mb
from recli.worker.stages.evaluation import Evaluation
from recli.worker.stages.loading import training_data
from recli.worker.training.loop import Diverged
from recli.worker.training.trainer import Trainer

log = logging.getLogger("recli")


def trial(job: Job, spec: TrialJob) -> None:
    """A trial never sees the test split."""
    recipe = find_recipe(job.database, spec.recipe)
    search = Trial(job.database, job.lease, recipe, spec.index)
    search.open()
    training = _Training(job, recipe)
    search.attach(training.run)
    # Settings that diverge or never fit are what a search is there to rule out.
    if job.lease.parts > MOST_PARTS:
        log.info("It fits no worker's memory. The search goes on without this trial.")
        training.finish(RunState.FAILED, {})
        return
    try:
        finished = training.fit(search.goes_on)
    except Diverged as error:
        if not job.lease.has_diverged:  # once may be the worker's fault
            raise
        log.info("%s", error)
        training.finish(RunState.PRUNED, {})
    else:
        scores = SplitResult(training.result("dev").scores)
        training.finish(RunState.COMPLETE if finished else RunState.PRUNED, {"dev": scores})


def final(job: Job, spec: FinalJob) -> None:
    recipe = find_recipe(job.database, spec.recipe)
    params = best_params(job.database, recipe, spec.trials)
    key = recipe.run_key(params, spec.seed)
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
    training.finish(RunState.COMPLETE, results, weights=training.save_weights())


def save_weights(job: Job, run: RunRecord, trainer: Trainer, evaluation: Evaluation) -> str:
    meta = {
        "params": run.params,
        "labels": evaluation.classes,
        "edge_types": trainer.shape.edge_types,
        "tags": trainer.shape.tags,
    }
    return job.save(f"weights-{run.id}", trainer.model.state_dict(), meta, keep_local=False)


class _Training:
    """The job's run, picked up at its last checkpoint if it has one."""

    def __init__(self, job: Job, recipe: Recipe) -> None:
        self._job, self._recipe, self._metric = job, recipe, recipe.metric
        self._writer = RunWriter(job.database, job.lease)
        self.run = self._writer.update(
            state=RunState.RUNNING,
            finished_at=None,
            host=socket.gethostname(),
            device=job.slot,
            environment=describe_environment(job.device) | {"batch_parts": job.lease.parts},
        )
        log.info("Run %d, seed %d: %s", self.run.id, self.run.seed, self.run.params)
        self.evaluation = Evaluation(job.database, recipe)
        self._checkpoints = Checkpoints(
            job, self.run.checkpoint, lambda name: self._writer.update(checkpoint=name)
        )

    @cached_property
    def _trainer(self) -> Trainer:
        data = training_data(self._job, self._recipe, self.evaluation)
        config = MODELS[self._recipe.model].of(self.run.params)
        trainer = Trainer(data, config, self.run.seed, self._job.lease.parts)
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
            if number < self._trainer.model.config.epochs:
                self._checkpoints.save_if_due(self._trainer)
        return True

    def result(self, split: str) -> SplitResult:
        self._trainer.return_to_best()
        probabilities = self._job.compute(self._trainer.predict, self.evaluation.positions(split))
        return self.evaluation.result(split, probabilities)

    def save_weights(self) -> str:
        return save_weights(self._job, self.run, self._trainer, self.evaluation)

    def finish(self, state: RunState, results: dict[str, SplitResult], **values: Any) -> None:
        for split in results.keys() & {"dev", "test"}:
            values[f"{split}_score"] = results[split].scores.overall[self._metric]
        values["best_epoch"] = self._trainer.best_epoch if results else None
        values["peak_memory_mb"] = peak_memory_mb()
        self._job.discard(self._writer.finish(state, results, **values))
