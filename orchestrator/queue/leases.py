"""A worker's hold on a job, and the ways in which that hold ends.

A claim raises the job's token. Every later write checks it, so a worker that was paused and
replaced can change nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import Any

import sqlalchemy as sa

from recli.orchestrator.queue import transitions
from recli.orchestrator.queue.workers import cluster_workers, untried
from recli.shared.errors import RecliError
from recli.shared.specs.jobs import JobSpec
from recli.shared.states import UNFINISHED, JobState, RunState
from recli.shared.store.database import Database, clock, utc_now
from recli.shared.store.records import JobRecord
from recli.shared.store.schema import check_schema
from recli.shared.store.tables import job, need, run

MAX_FAILURES = 3
MAX_SETBACKS = 20
_MOST_OPINIONS = 7  # attempts beyond those, for workers that have not had one
_LONGEST_DELAY = 60


class LeaseLost(RecliError):
    def __init__(self) -> None:
        super().__init__("The job was cancelled, or given to another worker.")


class Ending(Enum):
    HANDED_BACK = "handed back"  # the worker was asked to stop, or is sick
    FAILURE = "failure"  # the job raised an error or hung, or its process died
    SETBACK = "setback"  # a worker, a service or an artifact was lost
    DIVERGED = "diverged"  # a trial's loss became NaN, which counts once it has happened twice
    OUT_OF_MEMORY = "out of memory"


@dataclass(frozen=True)
class Lease:
    job_id: int
    token: int
    title: str
    spec: JobSpec
    key: str = ""  # SQLite gives a deleted job's id to another
    cost: float = 0
    cost_class: str = ""
    failures: int = 0
    parts: int = 1  # into which a training splits each batch
    has_diverged: bool = False


def claim(
    database: Database, job_id: int, worker: str, seconds: float, token: int | None = None
) -> Lease | None:
    """`None` if the job is not there to take, or has had another attempt since `token`."""
    with database.exclusive(first=True) as connection:
        check_schema(connection)
        row = connection.execute(
            sa.select(job).where(job.c.id == job_id, job.c.not_before <= clock())
        ).first()
        if row is None or row.state != JobState.QUEUED or token not in (None, row.token):
            return None
        transitions.move(
            connection,
            [job_id],
            JobState.RUNNING,
            token=row.token + 1,
            attempts=row.attempts + 1,
            lease_until=clock() + seconds,
            worker=worker,
            started_at=utc_now(),
            finished_at=None,
        )
    found, has_diverged = JobRecord.of(row), Ending.DIVERGED.value in (row.mishaps or {}).values()
    own = (found.key, found.cost, found.cost_class, found.failures, found.parts, has_diverged)
    return Lease(job_id, found.token + 1, found.title, found.spec, *own)


def renew(database: Database, lease: Lease, seconds: float) -> bool:
    """False once the job has been taken away. Finishing it does not take it away."""
    with database.write() as connection:
        renewed = sa.update(job).filter_by(id=lease.job_id, key=lease.key, token=lease.token)
        return connection.execute(renewed.values(lease_until=clock() + seconds)).rowcount == 1


@contextmanager
def holding(
    database: Database, lease: Lease, exclusive: bool = False
) -> Iterator[tuple[sa.Connection, JobRecord]]:
    """A transaction and the job's row, which no one can take away before the commit."""
    with database.exclusive() if exclusive else database.write() as connection:
        yield connection, held(connection, lease)


def held(connection: sa.Connection, lease: Lease, lock: bool = True) -> JobRecord:
    own = sa.select(job).filter_by(id=lease.job_id, key=lease.key)
    row = connection.execute(own.with_for_update(key_share=True) if lock else own).first()
    if row is None or row.token != lease.token or row.state != JobState.RUNNING:
        raise LeaseLost
    return JobRecord.of(row)


def mark_done(connection: sa.Connection, row: JobRecord, **values: Any) -> None:
    now = utc_now()
    seconds = (now - row.started_at).total_seconds()
    values |= {"error": None, "mishaps": None, "finished_at": now, "seconds": seconds}
    transitions.move(connection, [row.id], JobState.DONE, **values)
    transitions.queue_ready(connection, transitions.dependents(row.id))


def finish(database: Database, lease: Lease, artifact: str | None = None) -> None:
    with holding(database, lease, exclusive=True) as (connection, row):
        mark_done(connection, row, artifact=artifact)


def release(database: Database, lease: Lease, ending: Ending, error: str | None = None) -> None:
    with holding(database, lease, exclusive=True) as (connection, row):
        end_attempt(connection, row, ending, error)


def expire(database: Database) -> None:
    """Take back the jobs whose workers have stopped renewing their leases."""
    expired = sa.select(job).where(job.c.state == JobState.RUNNING, job.c.lease_until < clock())
    with database.read() as connection:
        if connection.execute(expired.limit(1)).first() is None:
            return
    with database.exclusive() as connection:
        for row in connection.execute(expired.with_for_update(key_share=True)).all():
            error = f"The worker {row.worker} stopped answering."
            end_attempt(connection, JobRecord.of(row), Ending.SETBACK, error, delay=False)


def wait_for_rebuild(database: Database, lease: Lease, producer_key: str, error: str) -> None:
    """Run the producer of a lost artifact again, and this job after it."""
    with holding(database, lease, exclusive=True) as (connection, row):
        ended = end_attempt(connection, row, Ending.SETBACK, error, False, mishaps=row.mishaps)
        if ended == JobState.FAILED:
            return
        producer = JobRecord.one(connection, key=producer_key)
        edge = {"job_id": row.id, "needs_id": producer.id}
        if connection.execute(sa.select(need).filter_by(**edge)).first() is None:
            connection.execute(sa.insert(need), edge)
        transitions.move(connection, [row.id], JobState.WAITING)
        if producer.state == JobState.FAILED:
            transitions.fail_dependents(connection, producer.id)
        elif producer.state not in UNFINISHED:
            # If its own inputs are lost too, it will find that out as this job did.
            transitions.move(
                connection, [producer.id], JobState.QUEUED, artifact=None, evicted=False
            )


def stop_runs(connection: sa.Connection, jobs: sa.ColumnElement[bool], state: RunState) -> None:
    connection.execute(
        sa.update(run)
        .where(run.c.id.in_(sa.select(job.c.run_id).where(jobs)), run.c.state == RunState.RUNNING)
        .values(state=state, finished_at=utc_now(), study_is_behind=run.c.study.is_not(None))
    )


def end_attempt(
    connection: sa.Connection,
    row: JobRecord,
    ending: Ending,
    error: str | None,
    delay: bool = True,
    **values: Any,
) -> JobState:
    """A job is given up only when no worker is left that might do better."""
    failures = row.failures + (ending is Ending.FAILURE)
    setbacks = row.setbacks + (ending is Ending.SETBACK)
    mishaps = row.mishaps
    if ending is not Ending.HANDED_BACK:
        mishaps = (mishaps or {}) | {row.worker: ending.value}
    state, excess = JobState.QUEUED, max(failures - MAX_FAILURES, setbacks - MAX_SETBACKS)
    if ending in (Ending.FAILURE, Ending.SETBACK) and excess >= 0:
        alike = [name for name, how in (mishaps or {}).items() if how == ending.value]
        others = untried(cluster_workers(connection), row.demand, alike)
        state = JobState.QUEUED if others and excess < _MOST_OPINIONS else JobState.FAILED
    pause = {Ending.FAILURE: failures, Ending.SETBACK: 2**setbacks}.get(ending, 0)
    transitions.move(
        connection,
        [row.id],
        state,
        token=job.c.token + 1,
        failures=failures,
        setbacks=setbacks,
        error=error,
        not_before=clock() + min(pause, _LONGEST_DELAY) if delay and pause else 0,
        finished_at=utc_now() if state == JobState.FAILED else None,
        **{"mishaps": mishaps} | values,
    )
    failed = state == JobState.FAILED or ending is Ending.FAILURE
    stop_runs(connection, job.c.id == row.id, RunState.FAILED if failed else RunState.CANCELLED)
    if state == JobState.FAILED:
        transitions.fail_dependents(connection, row.id)
    return state
