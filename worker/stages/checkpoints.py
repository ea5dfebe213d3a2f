"""Snapshots of a training, so that another attempt goes on where this one stops."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from recli.shared.store.artifacts import DamagedArtifact
from recli.worker.stages.context import Job
from recli.worker.training.loop import TrainingLoop

log = logging.getLogger("recli")


class Checkpoints:
    def __init__(self, job: Job, latest: str | None, record: Callable[[str], object]) -> None:
        """`record` writes a checkpoint's name to SQL."""
        self._job, self.latest, self._record = job, latest, record
        self._saved_at = time.monotonic()

    def resume(self, trainer: TrainingLoop) -> None:
        if self.latest:
            with suppress(DamagedArtifact):  # starting over gives the same result
                saved = self._job.store.read(self.latest)
                trainer.restore(saved.arrays, saved.meta)
                log.info("Resuming after epoch %d", trainer.epochs_done)

    def save_if_due(self, trainer: TrainingLoop) -> None:
        if time.monotonic() - self._saved_at > self._job.site.checkpoint_seconds:
            label = f"checkpoint-{self._job.lease.job_id}-{self._job.lease.token}"
            name = self._job.save(label, *trainer.snapshot(), keep_local=False)
            self._record(name)
            self._job.discard([self.latest])
            self.latest, self._saved_at = name, time.monotonic()
