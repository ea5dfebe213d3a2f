"""The rows that leave the code which has read them, as frozen records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import sqlalchemy as sa

from recli.shared.names import Axes
from recli.shared.resources import WHOLE_WORKER, Ailment, Demand, Room, fits, split_lane
from recli.shared.states import JobState, RunKind
from recli.shared.store import tables
from recli.shared.versions import CODE

if TYPE_CHECKING:
    from recli.shared.specs.jobs import JobSpec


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
    folds: int | None
    chosen_test: float | None


@dataclass(frozen=True)
class CellRecord(Axes, Record):
    table = tables.cell

    id: int
    seeds: int
    dev_mean: float | None
    test_mean: float | None
    test_std: float | None
    best_run_id: int | None
    strict_dev_mean: float | None
    strict_test_mean: float | None
    strict_test_std: float | None
    entity_test_mean: float | None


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
    worker: str
    queue: str
    cost: float
    cost_class: str
    memory: int
    gpu_memory: int
    gpu_gain: int
    parts: int
    mishaps: dict[str, str] | None

    @property
    def demand(self) -> Demand:
        return Demand(self.queue, self.cost_class, self.memory, self.gpu_memory, self.gpu_gain)

    @cached_property
    def spec(self) -> JobSpec:
        from recli.shared.specs.jobs import KINDS  # pydantic is slow to load

        return KINDS[self.kind].model_validate(self.payload)

    def spec_as[S: JobSpec](self, kind: type[S]) -> S:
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
    best_epoch: int
    fold: int | None
    temperature: float | None  # None for a run that is not calibrated
    logits: str | None


@dataclass(frozen=True)
class WorkerRecord(Record):
    name: str
    host: str
    pid: int
    queues: list[str]
    devices: list[str]  # one for each slot
    only_grid_id: int | None
    capacity: Room  # for all of its jobs together
    code: str = CODE
    plugins: Sequence[str] = ()
    ailments: list[Ailment] = field(default_factory=list)
    failing: int = 0  # how many of its latest attempts have gone wrong, one after another

    def __post_init__(self) -> None:
        object.__setattr__(self, "ailments", list(map(Ailment._make, self.ailments)))  # from JSON

    @cached_property
    def stopped(self) -> set[str]:
        return {ailment.scope for ailment in self.ailments if ailment.stops_work}

    @cached_property
    def healthy_devices(self) -> list[str]:
        return [own for own in self.devices if self.stopped.isdisjoint((WHOLE_WORKER, own))]

    def serves(self, lane: str) -> bool:
        queue, plugins = split_lane(lane)
        return queue in self.queues and {*plugins} <= {*self.plugins}

    def is_fit_for(self, lane: str, cost_class: str) -> bool:
        return bool(self.healthy_devices) and self.serves(lane) and cost_class not in self.stopped

    def can_run(self, demand: Demand) -> bool:
        """Now, or once its other jobs have ended."""
        return self.is_fit_for(demand.lane, demand.cost_class) and any(
            fits(demand.on(device), self.capacity) for device in {*self.healthy_devices}
        )
