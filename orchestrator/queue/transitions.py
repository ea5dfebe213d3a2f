"""Changes of a job's state. Every function here needs an exclusive transaction.

waiting → queued → running → done, failed or cancelled. A running job can also go back.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from recli.shared.states import UNFINISHED, JobState
from recli.shared.store.database import chunks, utc_now
from recli.shared.store.tables import grid, grid_job, job, need, tally

BLOCKED = "Needs job"  # begins the error of a job that failed only because another did
# How many jobs each grid has left, for each state and queue.
BACKLOG = (
    sa.select(tally.c.grid_id, grid.c.name, grid.c.code, tally.c.state, tally.c.queue, tally.c.jobs)
    .join_from(tally, grid)
    .where(tally.c.state.in_(UNFINISHED), tally.c.jobs > 0, ~grid.c.cancelled)
)

_ADD_TO_TALLY = sa.text(
    "INSERT INTO recli_tally (grid_id, state, queue, cost_class, jobs, cost, seconds) "
    "VALUES (:grid_id, :state, :queue, :cost_class, :jobs, :cost, :seconds) "
    "ON CONFLICT (grid_id, state, queue, cost_class) DO UPDATE SET "
    "jobs = recli_tally.jobs + excluded.jobs, cost = recli_tally.cost + excluded.cost, "
    "seconds = recli_tally.seconds + excluded.seconds"
)
_AMOUNTS = ("jobs", "cost", "seconds")
_GROUPS = (grid_job.c.grid_id, job.c.state, job.c.queue, job.c.cost_class)
_TOTALS = (
    sa.select(
        *_GROUPS,
        sa.func.count().label("jobs"),
        sa.func.sum(job.c.cost).label("cost"),
        sa.func.sum(job.c.seconds).label("seconds"),
    )
    .join_from(grid_job, job)
    .group_by(*_GROUPS)
)


class Backlog(NamedTuple):
    grid_id: int
    name: str
    code: str
    state: JobState
    queue: str
    jobs: int


def read_backlog(connection: sa.Connection, only_grid_id: int | None) -> list[Backlog]:
    wanted = BACKLOG if only_grid_id is None else BACKLOG.where(tally.c.grid_id == only_grid_id)
    return list(map(Backlog._make, connection.execute(wanted)))


def move(connection: sa.Connection, job_ids: Sequence[int], state: JobState, **values: Any) -> None:
    """The only writer of `state`, so that the grids' copies and tallies always agree with it."""
    for ids in chunks(job_ids):
        changes: list[dict[str, Any]] = []
        for row in connection.execute(_TOTALS.where(grid_job.c.job_id.in_(ids))).mappings():
            seconds = values["seconds"] * row["jobs"] if "seconds" in values else row["seconds"]
            changes.append({**row, **{amount: -row[amount] for amount in _AMOUNTS}})
            changes.append({**row, "state": state, "seconds": seconds})
        if changes:  # a trained parser's job can outlast its grid
            connection.execute(_ADD_TO_TALLY, changes)
        connection.execute(sa.update(job).where(job.c.id.in_(ids)).values(state=state, **values))
        connection.execute(
            sa.update(grid_job).where(grid_job.c.job_id.in_(ids)).values(state=state)
        )


def start_tally(connection: sa.Connection, grid_id: int) -> None:
    totals = connection.execute(_TOTALS.where(grid_job.c.grid_id == grid_id)).mappings()
    connection.execute(_ADD_TO_TALLY, [dict(row) for row in totals])


def queue_ready(connection: sa.Connection, candidates: sa.Select[Any]) -> None:
    """Queue those of the candidates that are waiting and whose needs are all done."""
    needed = job.alias()
    blocked = sa.exists().where(
        need.c.job_id == job.c.id, need.c.needs_id == needed.c.id, needed.c.state != JobState.DONE
    )
    found = connection.execute(
        sa.select(job.c.id, job.c.state).where(job.c.id.in_(candidates), ~blocked)
    )
    # The state is tested here and not in SQL, where it would tempt the planner to scan by state.
    move(
        connection,
        [job_id for job_id, state in found.all() if state == JobState.WAITING],
        JobState.QUEUED,
    )


def dependents(job_id: int) -> sa.Select[Any]:
    return sa.select(need.c.job_id).where(need.c.needs_id == job_id)


def fail_dependents(connection: sa.Connection, failed_id: int) -> None:
    """Fail all that waits for a failed job, directly or not."""
    title = connection.scalar(sa.select(job.c.title).where(job.c.id == failed_id))
    error = f"{BLOCKED} {failed_id} ({title}), which failed."
    frontier: Sequence[int] = [failed_id]
    while frontier:
        found: dict[str, set[int]] = defaultdict(set)
        for ids in chunks(frontier):
            rows = connection.execute(
                sa.select(job.c.id, job.c.state)
                .join(need, need.c.job_id == job.c.id)
                .where(need.c.needs_id.in_(ids))
            )
            for job_id, state in rows:
                found[state].add(job_id)
        frontier = sorted(found[JobState.WAITING])
        move(connection, frontier, JobState.FAILED, error=error, finished_at=utc_now())
