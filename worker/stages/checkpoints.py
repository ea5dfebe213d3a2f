"""Snapshots of a training, so that another attempt goes on where this one stops."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from recli.shared.store.artifacts import DamagedArtifact
from recli.worker.stages.context import Job
from recli.worker.training.loop import TrainingLoop

log = logging.getLogger("recli")

_WORK_PER_SAVE = 30  # within an epoch, saving takes at most a thirtieth of the time


class Checkpoints:
    def __init__(self, job: Job, latest: str | None, record: Callable[[str], object]) -> None:
        """`record` writes a checkpoint's name to SQL."""
        self._job, self.latest, self._record = job, latest, record
        self._saved_at, self._saving_seconds = time.monotonic(), 0.0

    @classmethod
    def in_report(cls, job: Job) -> Self:
        """For a job that has no run to name them in."""
        latest = job.last_report().get("checkpoint")
        return cls(job, latest, lambda name: job.add_to_report(checkpoint=name))

    def resume(self, trainer: TrainingLoop) -> None:
        """Also has it saved within epochs that are long."""
        trainer.within_epoch.append(
            lambda _: self.save_if_due(trainer, _WORK_PER_SAVE * self._saving_seconds)
        )
        if self.latest:
            with suppress(DamagedArtifact):  # starting over gives the same result
                saved = self._job.store.read(self.latest)
                trainer.restore(saved.arrays, saved.meta)
                log.info(
                    "Resuming after epoch %d, step %d", trainer.epochs_done, trainer.steps_done
                )

    def save_if_due(self, trainer: TrainingLoop, fewest_seconds: float = 0) -> None:
        started = time.monotonic()
        if started - self._saved_at > max(self._job.site.checkpoint_seconds, fewest_seconds):
            label = f"checkpoint-{self._job.lease.job_id}-{self._job.lease.token}"
            name = self._job.save(label, *trainer.snapshot(), keep_local=False)
            self._record(name)
            self._job.discard([self.latest])
            self.latest, self._saved_at = name, time.monotonic()
            self._saving_seconds = self._saved_at - started
