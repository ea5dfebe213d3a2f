"""Training jobs: a trial of a cell's search, and a final run with one seed."""

import logging
import math
import socket
import time
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np

from recli.orchestrator.queue.lookup import find_recipe
from recli.orchestrator.queue.runs import RunWriter, SplitResult, open_final
from recli.orchestrator.queue.shortage import MOST_PARTS
from recli.orchestrator.queue.strict_scores import awaits_strict_score
from recli.orchestrator.search.trials import Trial, best_params
from recli.shared.calibration import fit_temperature, probabilities_of
from recli.shared.errors import RecliError
from recli.shared.specs.jobs import FinalJob, TrialJob
from recli.shared.specs.recipe import Recipe
from recli.shared.specs.settings import Params
from recli.shared.states import RunState
from recli.worker.stages.checkpoints import Checkpoints
from recli.worker.stages.context import Job
from recli.worker.stages.environment import describe_environment, peak_memory_mb
from recli.worker.stages.evaluation import Evaluation
from recli.worker.stages.loading import trainer_for
from recli.worker.training.loop import Diverged, TrainingLoop
from recli.worker.training.trainer import Learner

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
        scores = SplitResult(training.evaluation.result("dev", training.logits("dev")).scores)
        training.finish(RunState.COMPLETE if finished else RunState.PRUNED, {"dev": scores})


def final(job: Job, spec: FinalJob) -> None:
    recipe = find_recipe(job.database, spec.recipe)
    params = best_params(job.database, recipe, spec.trials)
    key = recipe.run_key(params, spec.seed)
    if not open_final(job.database, job.lease, key, params, recipe.fold):
        log.info("An earlier run had the same settings and seed, and is reused.")
        return
    training = _Training(job, recipe)
    try:
        training.fit(lambda *_: True)
    except Diverged as error:
        raise RecliError(str(error)) from None
    evaluation, run = training.evaluation, training.run
    logits = {split: training.logits(split) for split in ("dev", "test")}
    temperature = fit_temperature(logits["dev"], evaluation.classes_of("dev"))
    results = results_of(evaluation, logits, temperature)
    results |= evaluation.unseen(results["test"])
    files = {"logits": job.save(f"logits-{run.id}", logits, None, keep_local=False)}
    # An export of a grid with folds trains on all the data. A strict score needs each run's.
    if not recipe.fold or awaits_strict_score(job.database, job.lease.job_id):
        files["weights"] = save_weights(job, run.id, run.params, training.trainer, evaluation)
    training.finish(RunState.COMPLETE, results, temperature=temperature, **files)


def results_of(
    evaluation: Evaluation, logits: dict[str, np.ndarray], temperature: float | None
) -> dict[str, SplitResult]:
    return {
        split: evaluation.result(split, probabilities_of(own, temperature))
        for split, own in logits.items()
    }


def save_weights(
    job: Job,
    number: int,
    params: Params,
    trainer: Learner,
    evaluation: Evaluation,
    beside: Mapping[str, np.ndarray] = {},
) -> str:
    meta = {
        "params": params,
        "labels": evaluation.classes,
        "edge_types": trainer.shape.edge_types,
        "tags": trainer.shape.tags,
        "joined_types": evaluation.joined_types,
    }
    arrays = {**trainer.model.state_dict(), **beside}
    return job.save(f"weights-{number}", arrays, meta, keep_local=False)


def report_long_epochs(job: Job, trainer: TrainingLoop, epochs: int) -> None:
    """`status` then shows each tenth of one, and the time left at this attempt's pace."""
    reached: dict[int, float] = {}

    @cache
    def report(tenths: int) -> None:
        reached[tenths], left = time.monotonic(), None
        if tenths > (first := min(reached)):
            pace = (reached[tenths] - reached[first]) / (tenths - first)
            left = 1 + int(pace * (10 * epochs - tenths))
        job.add_to_report(progress=f"epoch {tenths / 10:g}/{epochs}", seconds_left=left)

    trainer.within_epoch.append(
        lambda share: report(10 * trainer.epochs_done + math.floor(10 * share))
    )


def train_without_a_run(job: Job, trainer: TrainingLoop, epochs: int) -> Checkpoints:
    """It stops after that many, and returns to the best. The job's report names its checkpoint."""
    report_long_epochs(job, trainer, epochs)
    checkpoints = Checkpoints.in_report(job)
    checkpoints.resume(trainer)
    for number, loss, score, _ in islice(trainer.epochs(), epochs - trainer.epochs_done):
        log.info("Epoch %d: loss %.4f%s", number, loss, f", dev {score:.4f}" * bool(score))
        if number < epochs:
            checkpoints.save_if_due(trainer)
        job.add_to_report(progress=f"epoch {number}/{epochs}")
    trainer.return_to_best()
    return checkpoints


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
    def trainer(self) -> Learner:
        run = self.run
        trainer = trainer_for(self._job, self._recipe, self.evaluation, run.params, run.seed)
        report_long_epochs(self._job, trainer, trainer.model.config.epochs)
        self._checkpoints.resume(trainer)
        return trainer

    def fit(self, goes_on: Callable[[int, float], bool]) -> bool:
        """Whether it trained to the last epoch."""
        self._writer.rewind(self.trainer.epochs_done)
        epochs = self.trainer.epochs()
        while epoch := self._job.compute(next, epochs, None):
            number, loss, score, seconds = epoch
            log.info("Epoch %d: loss %.4f, dev %s %.4f", number, loss, self._metric, score)
            self._writer.add_epoch(number, train_loss=loss, dev_score=score, train_seconds=seconds)
            if not goes_on(number, score):
                log.info("Pruned")
                return False
            if number < self.trainer.model.config.epochs:
                self._checkpoints.save_if_due(self.trainer)
        return True

    def logits(self, split: str) -> np.ndarray:
        """Of the epoch that was best on dev."""
        self.trainer.return_to_best()
        if split == "dev":
            return self._job.compute(self.trainer.best_dev_output)
        return self._job.compute(self.trainer.logits, self.evaluation.positions(split))

    def finish(self, state: RunState, results: dict[str, SplitResult], **values: Any) -> None:
        for split in results.keys() & {"dev", "test"}:
            values[f"{split}_score"] = results[split].scores.overall[self._metric]
        values["best_epoch"] = self.trainer.best_epoch if results else None
        values["peak_memory_mb"] = peak_memory_mb()
        self._job.discard(self._writer.finish(state, results, **values))
