"""What a stage is given: its job, and the means to read inputs and publish an output."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa
import torch

from recli.orchestrator.queue.leases import Lease, holding
from recli.shared.arrays import Artifact
from recli.shared.errors import RecliError, Unavailable
from recli.shared.site import Site
from recli.shared.store.artifacts import ArtifactStore, DamagedArtifact
from recli.shared.store.database import Database
from recli.shared.store.tables import job
from recli.worker.pipeline.steps import Pipeline

Arrays = Mapping[str, np.ndarray | torch.Tensor]


class InputLost(RecliError):
    def __init__(self, producer_key: str, title: str) -> None:
        super().__init__(
            f"The artifact of '{title}' is missing or damaged. If rebuilding it does not help, "
            "check that RECLI_ARTIFACTS names one store that all machines share."
        )
        self.producer_key = producer_key


@dataclass(frozen=True)
class Job:
    """A stage returns the name of its artifact, if it has one, and its job is then done."""

    lease: Lease
    database: Database
    device: torch.device
    slot: str = "cpu"  # the worker's name for that device, since a job sees only its own
    computing_seconds: list[float] = field(default_factory=list)

    def compute[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Calls it, and counts the time apart from that of loading, saving and the database."""
        started = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            self.computing_seconds.append(time.perf_counter() - started)

    @property
    def site(self) -> Site:
        return self.database.site

    @cached_property
    def store(self) -> ArtifactStore:
        return ArtifactStore(self.database)

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.site, self.device, self.store.get)

    def inputs(self, keys: Sequence[str]) -> list[Artifact]:
        """The outputs of the jobs with these keys."""
        with self.database.read() as connection:
            rows = connection.execute(
                sa.select(job.c.key, job.c.title, job.c.artifact).where(job.c.key.in_(keys))
            )
            producers = {row.key: row for row in rows}
        artifacts = []
        for producer in (producers[key] for key in keys):
            try:
                if producer.artifact is None:
                    raise DamagedArtifact(producer.title)
                artifacts.append(self.store.read(producer.artifact))
            except DamagedArtifact:
                raise InputLost(producer.key, producer.title) from None
        return artifacts

    def save(self, label: str, arrays: Arrays, meta: Any, keep_local: bool = True) -> str:
        plain = {
            name: array.numpy(force=True) if isinstance(array, torch.Tensor) else array
            for name, array in arrays.items()
        }
        for name, array in plain.items():  # or one bad card would spoil every job that reads it
            if array.dtype.kind == "f" and np.isnan(array.min(initial=0)):
                raise RecliError(f"The job computed NaN, in its {name}.")
        return self.store.put_arrays(label, plain, meta, keep_local)

    def publish(self, arrays: Arrays, meta: Any = None) -> str:
        return self.save(f"{self.lease.spec.kind}-{self.lease.job_id}", arrays, meta)

    def discard(self, names: Iterable[str | None]) -> None:
        for name in filter(None, names):
            with suppress(Unavailable):  # `recli cache prune` finds what is left
                self.store.delete(name)

    def upload(self) -> Artifact:
        """What the submitter has put in the store for this job."""
        return self.store.read(str(self.lease.spec.upload))

    def last_report(self) -> dict[str, Any]:
        with holding(self.database, self.lease) as (_, row):
            return row.report or {}

    def add_to_report(self, **found: Any) -> None:
        self.report(self.last_report() | found)

    def report(self, found: dict[str, Any]) -> None:
        with holding(self.database, self.lease) as (connection, row):
            connection.execute(sa.update(job).where(job.c.id == row.id).values(report=found))
