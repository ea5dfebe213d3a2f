"""Offers queued jobs to the workers that ask. One worker at a time does this for all.

It keeps nothing that matters: workers ask again every second, and a claim in SQL decides.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from time import monotonic
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from recli.orchestrator.queue.broker import TERM_SECONDS, Broker, Offer, Vacancy
from recli.orchestrator.queue.leases import Ending
from recli.orchestrator.queue.placement import Ready, place
from recli.orchestrator.queue.transitions import Backlog, read_backlog
from recli.orchestrator.queue.workers import cluster_workers
from recli.shared.resources import CPU, Demand, GpuGain, without
from recli.shared.states import JobState
from recli.shared.store.database import Database, clock
from recli.shared.store.records import WorkerRecord
from recli.shared.store.tables import grid_job, job

_LOOK_AHEAD = 8  # past the jobs that wait for another worker
# Against a worker's trying a job again. Any other mishap counts 1.
_BLAME = {None: 0, Ending.FAILURE.value: 2, Ending.DIVERGED.value: 2}
_DEMAND = (job.c.queue, job.c.cost_class, job.c.memory, job.c.gpu_memory, job.c.gpu_gain)
# The index has a grid's queued jobs in order for each gain, so this reads only what it returns.
_NEXT_JOBS = sa.union_all(
    *(
        sa.select(job.c.id, job.c.token, job.c.mishaps, job.c.worker, grid_job.c.rank, *_DEMAND)
        .join_from(grid_job, job)
        .where(grid_job.c.grid_id == sa.bindparam("grid_id"), grid_job.c.state == JobState.QUEUED)
        .where(grid_job.c.queue == sa.bindparam("lane"), grid_job.c.gpu_gain == int(gain))
        .where(job.c.memory <= sa.bindparam("memory"), job.c.gpu_memory <= sa.bindparam("card"))
        .where(job.c.cost_class.not_in(sa.bindparam("stopped", expanding=True)))
        .where(job.c.not_before <= clock() + sa.bindparam("within", type_=sa.Double))
        .order_by(grid_job.c.rank)
        .limit(sa.bindparam("count", type_=sa.Integer))
        .subquery()
        .select()
        for gain in GpuGain
    )
)


def lanes_for(
    worker: WorkerRecord, backlog: Sequence[Backlog], state: JobState
) -> set[tuple[int, str]]:
    """Those that it serves and that hold jobs in this state, each with its grid."""
    return {
        (row.grid_id, row.queue)
        for row in backlog
        if row.state == state and row.code == worker.code and worker.serves(row.queue)
    }


class Profile(NamedTuple):
    """All that decides which jobs a slot can take. Most slots of a cluster share one."""

    lanes: tuple[tuple[int, str], ...]  # each with its grid
    stopped: tuple[str, ...]
    memory: int
    card: int | None

    @classmethod
    def of(cls, worker: WorkerRecord, device: str, backlog: Sequence[Backlog]) -> Self:
        lanes = sorted(lanes_for(worker, backlog, JobState.QUEUED))
        card = None if device == CPU else worker.capacity[device]
        return cls(tuple(lanes), tuple(sorted(worker.stopped)), worker.capacity[CPU], card)

    def next_jobs(
        self, connection: sa.Connection, count: int, within: float = 0
    ) -> dict[int, list[sa.Row[Any]]]:
        """Of each grid. A GPU's begin with those that gain most from it."""
        limits = {"memory": self.memory, "card": 2**31 - 1 if self.card is None else self.card}
        limits |= {"count": count}
        found: dict[int, list[sa.Row[Any]]] = defaultdict(list)
        for grid_id, lane in self.lanes:
            own = {"grid_id": grid_id, "lane": lane, "stopped": self.stopped, "within": within}
            found[grid_id] += connection.execute(_NEXT_JOBS, own | limits).all()
        for rows in found.values():
            rows.sort(key=lambda row: (0 if self.card is None else -row.gpu_gain, row.rank))
        return found


def can_take_any(
    connection: sa.Connection, workers: Sequence[WorkerRecord], backlog: Sequence[Backlog]
) -> bool:
    """Whether any queued job suits any of them, also one that is pausing after a mishap."""
    profiles = {Profile.of(own, at, backlog) for own in workers for at in own.healthy_devices}
    return any(any(own.next_jobs(connection, 1, within=3600).values()) for own in profiles)


class Dispatcher:
    def __init__(self, database: Database, broker: Broker, only_grid_id: int | None = None) -> None:
        self._database, self._broker, self._only_grid_id = database, broker, only_grid_id
        self._vacancies: dict[str, tuple[Vacancy, float]] = {}  # each with when it came
        self._offers: dict[str, tuple[Offer, float]] = {}  # by ticket
        self._placed_at = 0.0

    def dispatch(self, wait: bool = False) -> list[Offer]:
        """The database is read when a vacancy has changed, and otherwise once a second."""
        has_news, now = self._listen(wait), monotonic()
        if not has_news and now - self._placed_at < 1:
            return []
        pending = {t: offer for t, (offer, at) in self._offers.items() if now - at < TERM_SECONDS}
        if not (vacancies := self._open(now, pending)):
            return []
        self._placed_at = now
        with self._database.read() as connection:
            offers = _Round(connection, pending.values(), self._only_grid_id).place(vacancies)
        if offers:
            self._broker.send(offers)
            self._offers |= {offer.ticket: (offer, monotonic()) for offer in offers}
        return offers

    def _listen(self, wait: bool) -> bool:
        has_news = False
        for vacancy in self._broker.vacancies(wait):
            before, _ = self._vacancies.get(vacancy.worker.name, (None, 0))
            has_news |= vacancy != before
            self._vacancies[vacancy.worker.name] = vacancy, monotonic()
        return has_news

    def _open(self, now: float, pending: dict[str, Offer]) -> list[Vacancy]:
        """Without what has been offered. Workers that fail, or let an offer lapse, come last."""
        self._vacancies = {
            name: (own, at)
            for name, (own, at) in self._vacancies.items()
            if now - at < TERM_SECONDS
        }
        listed = {ticket for own, _ in self._vacancies.values() for ticket in own.slots}
        self._offers = {t: own for t, own in self._offers.items() if t in pending or t in listed}
        found = []
        for vacancy, _ in self._vacancies.values():
            room = vacancy.room
            for ticket in vacancy.slots.keys() & pending:
                room = without(room, pending[ticket].takes)
            if slots := {t: device for t, device in vacancy.slots.items() if t not in pending}:
                found.append(replace(vacancy, slots=slots, room=room))
        return sorted(
            found, key=lambda own: (bool(own.slots.keys() & self._offers), own.worker.failing)
        )


class _Round:
    """Reads the queue once for each profile among the free slots."""

    def __init__(
        self, connection: sa.Connection, pending: Iterable[Offer], only_grid_id: int | None
    ) -> None:
        self._connection, self._is_cluster = connection, not only_grid_id
        self._backlog = read_backlog(connection, only_grid_id)
        self._offered = {(offer.job_id, offer.token) for offer in pending}

    def place(self, vacancies: list[Vacancy]) -> list[Offer]:
        count = sum(len(own.slots) for own in vacancies) + len(self._offered) + _LOOK_AHEAD
        under_way: Counter[int] = Counter()
        for row in self._backlog:
            under_way[row.grid_id] += row.jobs if row.state == JobState.RUNNING else 0

        @cache
        def lines(profile: Profile) -> dict[int, list[Ready]]:
            return {
                grid_id: [self._ready(r) for r in rows if (r.id, r.token) not in self._offered]
                for grid_id, rows in profile.next_jobs(self._connection, count).items()
            }

        profiles = {
            (own.worker.name, device): Profile.of(own.worker, device, self._backlog)
            for own in vacancies
            for device in {*own.slots.values()}
        }
        return place(vacancies, lambda worker, at: lines(profiles[worker.name, at]), under_way)

    def _ready(self, row: sa.Row[Any]) -> Ready:
        """A job that has gone wrong waits for the workers that are least under suspicion."""
        demand = Demand._make(row[-len(_DEMAND) :])
        doubts = {
            own.name: (
                _BLAME.get(row.mishaps.get(own.name), 1),
                own.name == row.worker,
                own.failing,
            )
            for own in (self._workers if row.mishaps else ())
            if own.can_run(demand)
        }
        least = min(doubts.values(), default=None)
        return Ready(row.id, row.token, demand, {name for name in doubts if doubts[name] == least})

    @cached_property
    def _workers(self) -> list[WorkerRecord]:
        return cluster_workers(self._connection) if self._is_cluster else []
