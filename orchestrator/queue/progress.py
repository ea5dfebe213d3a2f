"""How far a grid has come, how long it has left, and what holds it up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from recli.orchestrator.queue.transitions import BLOCKED
from recli.orchestrator.queue.workers import live_workers
from recli.shared.errors import RecliError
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
    unserved: list[str]  # queues with queued jobs and no worker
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

    by_queue: dict[str, Counter[str]] = {}
    for total in sorted(totals, key=lambda total: total.queue):
        by_queue.setdefault(total.queue, Counter())[total.state] += total.jobs
    state = _state_of({total.state for total in totals}, row.cancelled)
    able = [w for w in workers if w.code == row.code]
    queued = [lane for lane, counts in by_queue.items() if counts[JobState.QUEUED]]
    stuck = [lane for lane in queued if not any(own.serves(lane) for own in able)]
    unserved = stuck if state == JobState.RUNNING else []
    slots = sum(len(w.devices) for w in able)
    errors = read_errors(database, grid_id)
    # No one can say how long a job takes that is waiting for its cause to be mended.
    is_steady = (
        state == JobState.RUNNING and slots and all(job.state == JobState.FAILED for job in errors)
    )
    left = _seconds_left(totals, running, slots) if is_steady else None
    jobs = [(JobRecord.of(own), _how_far(own)) for own in running]
    return Progress(row.name, state, by_queue, jobs, workers, row.code, unserved, left, errors)


def _how_far(row: sa.Row[Any]) -> str:
    epochs = f"epoch {row.epochs}/{row.params['epochs']}" if row.params else ""
    return (row.report or {}).get("progress", epochs)


def read_errors(database: Database, grid_id: int) -> list[JobRecord]:
    """The first jobs that have failed or await another attempt, for reasons of their own."""
    # A subquery, so that the search starts from the few jobs with errors and not from the grid's.
    state_in_grid = (
        sa.select(grid_job.c.state)
        .where(grid_job.c.job_id == job.c.id, grid_job.c.grid_id == grid_id)
        .scalar_subquery()
    )
    troubled = (
        sa.select(job)
        .where(job.c.error.is_not(None), ~job.c.error.startswith(BLOCKED))
        .where(state_in_grid.in_((JobState.FAILED, *UNFINISHED)))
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
    """The planned costs, scaled by how long finished jobs of the same class really took."""
    done = [total for total in totals if total.state == JobState.DONE]
    overall = (sum(t.seconds for t in done) + 10) / (sum(t.cost for t in done) + 10)
    measured = {total.cost_class: total.seconds / total.cost for total in done}
    pending = [total for total in totals if total.state in (JobState.WAITING, JobState.QUEUED)]
    to_start = sum(total.cost * measured.get(total.cost_class, overall) for total in pending)
    now = utc_now()
    to_finish = [
        max(j.cost * measured.get(j.cost_class, overall) - (now - j.started_at).total_seconds(), 1)
        for j in running
    ]
    jobs = sum(total.jobs for total in pending) + len(running)
    return max([(to_start + sum(to_finish)) / max(min(slots, jobs), 1), *to_finish])
