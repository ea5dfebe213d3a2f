"""Cancelling a grid, and bringing it back."""

from typing import Any

import sqlalchemy as sa

from recli.orchestrator.queue import transitions
from recli.orchestrator.queue.leases import stop_runs
from recli.shared.errors import InputError
from recli.shared.states import UNFINISHED, JobState, RunState
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.store.database import Database, chunks, utc_now
from recli.shared.store.records import GridRecord
from recli.shared.store.tables import grid, grid_job, job
from recli.shared.versions import CODE


def retry_grid(database: Database, target: GridRecord) -> int:
    """Give a grid's failed and cancelled jobs a fresh start, and return how many there were."""
    if target.code != CODE:
        raise InputError(
            f"{target.name} was submitted with recli {target.code}, and this is {CODE}. "
            "Run its submit-grid command again."
        )
    ArtifactStore(database).mark()
    with database.exclusive() as connection:
        return revive(connection, target.id)


def cancel_grid(database: Database, target: GridRecord) -> int:
    """Cancel the jobs that no other grid is waiting for, and return how many there were."""
    other = grid_job.alias()
    wanted_elsewhere = sa.exists().where(
        other.c.job_id == grid_job.c.job_id, other.c.grid_id == grid.c.id, ~grid.c.cancelled
    )
    unfinished = _jobs_of(target.id).where(grid_job.c.state.in_(UNFINISHED))
    with database.exclusive() as connection:
        if connection.scalar(unfinished.limit(1)) is None:
            return 0
        connection.execute(sa.update(grid).where(grid.c.id == target.id).values(cancelled=True))
        ids = connection.scalars(unfinished.where(~wanted_elsewhere)).all()
        transitions.move(
            connection, ids, JobState.CANCELLED, token=job.c.token + 1, finished_at=utc_now()
        )
        for part in chunks(ids):
            stop_runs(connection, job.c.id.in_(part), RunState.CANCELLED)
    return len(ids)


def _jobs_of(grid_id: int) -> sa.Select[Any]:
    return sa.select(grid_job.c.job_id).where(grid_job.c.grid_id == grid_id)


def revive(connection: sa.Connection, grid_id: int) -> int:
    connection.execute(sa.update(grid).where(grid.c.id == grid_id).values(cancelled=False))
    stopped = _jobs_of(grid_id).where(grid_job.c.state.in_((JobState.FAILED, JobState.CANCELLED)))
    ids = connection.scalars(stopped).all()
    fresh = {"failures": 0, "setbacks": 0, "not_before": 0, "error": None, "finished_at": None}
    transitions.move(connection, ids, JobState.WAITING, mishaps=None, **fresh)
    waiting = _jobs_of(grid_id).where(grid_job.c.state == JobState.WAITING)
    if connection.scalar(waiting.limit(1)) is not None:
        evicted = _jobs_of(grid_id).join(job).where(job.c.evicted)
        transitions.move(
            connection, connection.scalars(evicted).all(), JobState.WAITING, evicted=False
        )
    transitions.queue_ready(connection, waiting)
    return len(ids)


def rename_grid(database: Database, target: GridRecord, name: str) -> None:
    with database.exclusive() as connection:
        if connection.scalar(sa.select(grid.c.id).filter_by(name=name)) not in (None, target.id):
            raise InputError(f"There is a grid called {name!r} already. Choose another name.")
        connection.execute(sa.update(grid).filter_by(id=target.id).values(name=name))
