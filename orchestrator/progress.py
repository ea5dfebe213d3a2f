"""How far a grid has come, how long it has left, and what holds it up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from orchestrator.states import BLOCKED, UNFINISHED
from orchestrator.workers import live_workers
from shared.store.database import Database, utc_now
from shared.store.tables import grid, grid_job, job, run, tally

_ERRORS_SHOWN = 10


@dataclass(frozen=True)
class Progress:
    name: str
    state: str  # running, done, failed or cancelled
    by_queue: dict[str, Counter[str]]  # jobs in each state
    running: Sequence[sa.Row[Any]]
    workers: Sequence[sa.Row[Any]]
    code: str
    unserved: list[str]  # queues with queued jobs and no worker
    seconds_left: float | None
    errors: Sequence[sa.Row[Any]]

    @property
    def counts(self) -> Counter[str]:
        return sum(self.by_queue.values(), Counter())


def read_progress(database: Database, grid_id: int) -> Progress:
    """Reads only the tallies and the running jobs, so a large grid costs no more than a small."""
    with database.read() as connection:
        row = connection.execute(sa.select(grid).where(grid.c.id == grid_id)).one()
        totals = connection.execute(
            sa.select(tally).where(tally.c.grid_id == grid_id, tally.c.jobs > 0)
        ).all()
        running = connection.execute(
            sa.select(job, run.c.epochs, run.c.params)
            .select_from(grid_job.join(job).outerjoin(run))
            .where(grid_job.c.grid_id == grid_id, grid_job.c.state == "running")
            .order_by(job.c.id)
        ).all()
        workers = [w for w in live_workers(connection) if w.only_grid_id in (None, grid_id)]

    by_queue: dict[str, Counter[str]] = {}
    for total in sorted(totals, key=lambda total: total.queue):
        by_queue.setdefault(total.queue, Counter())[total.state] += total.jobs
    state = _grid_state({total.state for total in totals}, row.cancelled)
    able = [w for w in workers if w.code == row.code]
    served = {queue for w in able for queue in w.queues}
    stuck = [
        queue for queue, counts in by_queue.items() if counts["queued"] and queue not in served
    ]
    unserved = stuck if state == "running" else []
    slots = sum(len(w.devices) for w in able)
    errors = read_errors(database, grid_id)
    # No one can say how long a job takes that is waiting for its cause to be mended.
    is_steady = state == "running" and slots and all(job.state == "failed" for job in errors)
    left = _seconds_left(totals, running, slots) if is_steady else None
    return Progress(row.name, state, by_queue, running, workers, row.code, unserved, left, errors)


def read_errors(database: Database, grid_id: int) -> Sequence[sa.Row[Any]]:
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
        .where(state_in_grid.in_(("failed", *UNFINISHED)))
        .order_by(job.c.state != "failed", job.c.id)
        .limit(_ERRORS_SHOWN)
    )
    with database.read() as connection:
        return connection.execute(troubled).all()


def _grid_state(job_states: set[str], cancelled: bool) -> str:
    if job_states == {"done"}:
        return "done"
    if cancelled:
        return "cancelled"
    return "running" if job_states & {*UNFINISHED} else "failed"


def _seconds_left(
    totals: Sequence[sa.Row[Any]], running: Sequence[sa.Row[Any]], slots: int
) -> float:
    """The planned costs, scaled by how long finished jobs of the same class really took."""
    done = [total for total in totals if total.state == "done"]
    overall = (sum(t.seconds for t in done) + 10) / (sum(t.cost for t in done) + 10)
    measured = {total.cost_class: total.seconds / total.cost for total in done}
    pending = [total for total in totals if total.state in ("waiting", "queued")]
    to_start = sum(total.cost * measured.get(total.cost_class, overall) for total in pending)
    now = utc_now()
    to_finish = [
        max(j.cost * measured.get(j.cost_class, overall) - (now - j.started_at).total_seconds(), 1)
        for j in running
    ]
    jobs = sum(total.jobs for total in pending) + len(running)
    return max([(to_start + sum(to_finish)) / max(min(slots, jobs), 1), *to_finish])
