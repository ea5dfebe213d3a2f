"""The rows that leave the code which has read them, as frozen records."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import sqlalchemy as sa

from recli.shared.names import Axes
from recli.shared.states import JobState, RunKind
from recli.shared.store import tables
from recli.shared.versions import CODE

if TYPE_CHECKING:
    from recli.shared.specs.jobs import JobSpec

S = TypeVar("S", bound="JobSpec")


class Record:
    table: ClassVar[sa.Table]

    @classmethod
    def of(cls, row: sa.Row[Any]) -> Self:
        values, names = row._mapping, cls.__dataclass_fields__  # type: ignore[attr-defined]
        return cls(**{name: values[name] for name in names})

    @classmethod
    def one(cls, connection: sa.Connection, **equal: object) -> Self:
        return cls.of(connection.execute(sa.select(cls.table).filter_by(**equal)).one())


@dataclass(frozen=True)
class GridRecord(Record):
    table = tables.grid

    id: int
    name: str
    key: str
    dataset: str
    dataset_hash: str
    metric: str
    negative_label: str | None
    spec: dict[str, Any]  # a `GridSpec` of the version that submitted it, and its `benchmark`
    code: str
    cancelled: bool
    skipped: dict[str, int] | None


@dataclass(frozen=True)
class CellRecord(Axes, Record):
    table = tables.cell

    id: int
    seeds: int
    dev_mean: float | None
    test_mean: float | None
    test_std: float | None
    best_run_id: int | None


@dataclass(frozen=True)
class JobRecord(Record):
    table = tables.job

    id: int
    key: str
    kind: str
    title: str
    payload: dict[str, Any]
    state: JobState
    token: int
    attempts: int
    failures: int
    setbacks: int
    error: str | None
    artifact: str | None
    report: dict[str, Any] | None
    run_id: int | None
    started_at: datetime

    @cached_property
    def spec(self) -> "JobSpec":
        from recli.shared.specs.jobs import KINDS  # pydantic is slow to load

        return KINDS[self.kind].model_validate(self.payload)

    def spec_as(self, kind: type[S]) -> S:
        assert isinstance(self.spec, kind)
        return self.spec


@dataclass(frozen=True)
class RunRecord(Record):
    table = tables.run

    id: int
    kind: RunKind
    seed: int
    params: dict[str, Any]
    dev_score: float
    test_score: float
    device: str
    checkpoint: str | None
    weights: str | None
    environment: dict[str, Any]
    study: str | None


@dataclass(frozen=True)
class WorkerRecord(Record):
    name: str
    host: str
    pid: int
    queues: list[str]
    devices: list[str]  # one for each slot
    only_grid_id: int | None
    code: str = CODE
    plugins: Sequence[str] = ()

    def serves(self, lane: str) -> bool:
        queue, *plugins = lane.split()
        return queue in self.queues and {*plugins} <= {*self.plugins}
