"""How far a grid has come, how long it has left, and what holds it up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from recli.orchestrator.queue.transitions import BLOCKED
from recli.orchestrator.queue.workers import live_workers
from recli.shared.errors import RecliError
from recli.shared.resources import CPU
from recli.shared.states import UNFINISHED, JobState
from recli.shared.store.database import Database, utc_now
from recli.shared.store.records import JobRecord, WorkerRecord
from recli.shared.store.tables import grid, grid_job, job, run, tally

_ERRORS_SHOWN = 10


@dataclass(frozen=True)
class Progress:
    name: str
    state: JobState  # running, done, failed or cancelled
    by_queue: dict[str, Counter[str]]  # jobs in each state
    running: list[tuple[JobRecord, str]]  # each with how far it has come
    workers: list[WorkerRecord]
    code: str
    unserved: list[str]  # queues with queued jobs and no worker, or only sick ones
    too_large: list[JobRecord]  # the first queued jobs that fit no worker
    seconds_left: float | None
    errors: list[JobRecord]

    @property
    def counts(self) -> Counter[str]:
        return sum(self.by_queue.values(), Counter())


def read_progress(database: Database, grid_id: int) -> Progress:
    """Reads only the tallies and the running jobs, so a large grid costs no more than a small."""
    with database.read() as connection:
        if (row := connection.execute(sa.select(grid).filter_by(id=grid_id)).first()) is None:
            raise RecliError("The grid has been deleted.")
        totals = connection.execute(
            sa.select(tally).where(tally.c.grid_id == grid_id, tally.c.jobs > 0)
        ).all()
        running = connection.execute(
            sa.select(job, run.c.epochs, run.c.params)
            .select_from(grid_job.join(job).outerjoin(run))
            .where(grid_job.c.grid_id == grid_id, grid_job.c.state == JobState.RUNNING)
            .order_by(job.c.id)
        ).all()
        workers = [w for w in live_workers(connection) if w.only_grid_id in (None, grid_id)]
        able = [w for w in workers if w.code == row.code and w.healthy_devices]
        too_large = [] if row.cancelled else _too_large(connection, grid_id, able)

    by_queue: dict[str, Counter[str]] = {}
    for total in sorted(totals, key=lambda total: total.queue):
        by_queue.setdefault(total.queue, Counter())[total.state] += total.jobs
    state = _state_of({total.state for total in totals}, row.cancelled)
    stuck = {
        total.queue
        for total in totals
        if total.state == JobState.QUEUED
        and not any(own.is_fit_for(total.queue, total.cost_class) for own in able)
    }
    unserved = sorted(stuck) if state == JobState.RUNNING else []
    slots = 0 if too_large else sum(len(w.healthy_devices) for w in able)
    errors = read_errors(database, grid_id)
    # No one can say how long a job takes that is waiting for its cause to be mended.
    is_steady = (
        state == JobState.RUNNING and slots and all(job.state == JobState.FAILED for job in errors)
    )
    left = _seconds_left(totals, running, slots) if is_steady else None
    jobs = [(JobRecord.of(own), _how_far(own)) for own in running]
    obstacles = (unserved, too_large, left, errors)
    return Progress(row.name, state, by_queue, jobs, workers, row.code, *obstacles)


def _too_large(
    connection: sa.Connection, grid_id: int, workers: list[WorkerRecord]
) -> list[JobRecord]:
    """Only a job that is too large for the smallest can be so for all, and an index finds it."""
    found: dict[int, JobRecord] = {}
    for column, is_host in ((job.c.memory, True), (job.c.gpu_memory, False)):
        sizes = [n for w in workers for at, n in w.capacity.items() if (at == CPU) == is_host]
        if sizes:
            large = sa.select(job).where(job.c.state == JobState.QUEUED, column > min(sizes))
            large = large.where(_state_in(grid_id).is_not(None)).order_by(column.desc())
            rows = connection.execute(large.limit(_ERRORS_SHOWN))
            found |= {row.id: JobRecord.of(row) for row in rows}
    return [
        own
        for own in found.values()
        if any(w.is_fit_for(own.queue, own.cost_class) for w in workers)
        and not any(w.can_run(own.demand) for w in workers)
    ]


def _state_in(grid_id: int) -> sa.ScalarSelect[Any]:
    """A subquery, so that a search starts from a few odd jobs and not from all of the grid's."""
    own = sa.select(grid_job.c.state).where(grid_job.c.job_id == job.c.id)
    return own.where(grid_job.c.grid_id == grid_id).scalar_subquery()


def _how_far(row: sa.Row[Any]) -> str:
    epochs = f"epoch {row.epochs}/{row.params.get('epochs', 1)}" if row.params else ""
    return (row.report or {}).get("progress", epochs)


def read_errors(database: Database, grid_id: int) -> list[JobRecord]:
    """The first jobs that have failed or await another attempt, for reasons of their own."""
    troubled = (
        sa.select(job)
        .where(job.c.error.is_not(None), ~job.c.error.startswith(BLOCKED))
        .where(_state_in(grid_id).in_((JobState.FAILED, *UNFINISHED)))
        .order_by(job.c.state != JobState.FAILED, job.c.id)
        .limit(_ERRORS_SHOWN)
    )
    with database.read() as connection:
        return list(map(JobRecord.of, connection.execute(troubled)))


def _state_of(job_states: set[JobState], cancelled: bool) -> JobState:
    if job_states == {JobState.DONE}:
        return JobState.DONE
    if cancelled:
        return JobState.CANCELLED
    return JobState.RUNNING if job_states & {*UNFINISHED} else JobState.FAILED


def _seconds_left(
    totals: Sequence[sa.Row[Any]], running: Sequence[sa.Row[Any]], slots: int
) -> float:
    """The planned costs, scaled by how long jobs of the same class really take.

    A long training says itself how long it has left.
    """
    done = [total for total in totals if total.state == JobState.DONE]
    overall = (sum(t.seconds for t in done) + 10) / (sum(t.cost for t in done) + 10)
    now = utc_now()
    spent = {j.id: (now - j.started_at).total_seconds() for j in running}
    said = {j.id: left for j in running if (left := (j.report or {}).get("seconds_left"))}
    measured = {j.cost_class: (spent[j.id] + said[j.id]) / j.cost for j in running if j.id in said}
    measured |= {total.cost_class: total.seconds / total.cost for total in done}
    pending = [total for total in totals if total.state in (JobState.WAITING, JobState.QUEUED)]
    to_start = sum(total.cost * measured.get(total.cost_class, overall) for total in pending)
    to_finish = [
        said.get(j.id) or max(j.cost * measured.get(j.cost_class, overall) - spent[j.id], 1)
        for j in running
    ]
    jobs = sum(total.jobs for total in pending) + len(running)
    return max([(to_start + sum(to_finish)) / max(min(slots, jobs), 1), *to_finish])
