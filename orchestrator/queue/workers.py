"""The list of live workers, and the logs that they keep of their jobs."""

import socket
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict

import sqlalchemy as sa

from recli.shared.errors import InputError
from recli.shared.resources import Demand
from recli.shared.states import UNFINISHED, JobState
from recli.shared.store.database import Database, clock
from recli.shared.store.records import JobRecord, WorkerRecord
from recli.shared.store.tables import job, job_log, run, worker
from recli.shared.versions import CODE


def announce(database: Database, info: WorkerRecord, seconds: float) -> None:
    with database.write() as connection:
        known = sa.update(worker).where(worker.c.name == info.name)
        health = {"ailments": info.ailments, "failing": info.failing}
        if not connection.execute(known.values(alive_until=clock() + seconds, **health)).rowcount:
            connection.execute(sa.delete(worker).where(worker.c.alive_until < clock() - 3600))
            connection.execute(
                sa.insert(worker).values(**asdict(info), alive_until=clock() + seconds)
            )


def retire(database: Database, name: str) -> None:
    with database.write() as connection:
        connection.execute(sa.delete(worker).where(worker.c.name == name))


def live_workers(connection: sa.Connection) -> list[WorkerRecord]:
    alive = sa.select(worker).where(worker.c.alive_until >= clock())
    return list(map(WorkerRecord.of, connection.execute(alive.order_by(worker.c.name))))


def cluster_workers(connection: sa.Connection) -> list[WorkerRecord]:
    """Those that take the jobs of any grid of this code."""
    return [own for own in live_workers(connection) if own.code == CODE and not own.only_grid_id]


def untried(
    workers: Iterable[WorkerRecord], demand: Demand, tried: Collection[str]
) -> list[WorkerRecord]:
    return [own for own in workers if own.name not in tried and own.can_run(demand)]


def verdicts(database: Database, job_ids: Collection[int], name: str) -> dict[int, bool]:
    """For those that have ended or are deleted, whether another worker than `name` got a result."""
    if not job_ids:
        return {}
    has_result = job.c.run_id.is_(None) | run.c.dev_score.is_not(None)
    by_another = (job.c.state == JobState.DONE) & (job.c.worker != name) & has_result
    fates = sa.select(job.c.id, job.c.state, by_another).select_from(job.outerjoin(run))
    with database.read() as connection:
        rows = connection.execute(fates.where(job.c.id.in_(job_ids))).all()
    unfinished = {job_id for job_id, state, _ in rows if state in UNFINISHED}
    finished_elsewhere = {job_id for job_id, _, verdict in rows if verdict}
    return {own: own in finished_elsewhere for own in job_ids if own not in unfinished}


def forget_dead_neighbours(database: Database) -> None:
    """End the leases of this machine's dead workers now, so that a killed grid resumes at once."""
    with database.exclusive() as connection:
        local = connection.execute(sa.select(worker).where(worker.c.host == socket.gethostname()))
        dead = [row.name for row in local if _is_dead(row.pid)]
        held = sa.update(job).where(job.c.state == JobState.RUNNING, job.c.worker.in_(dead))
        connection.execute(held.values(lease_until=0))
        connection.execute(sa.delete(worker).where(worker.c.name.in_(dead)))


def _is_dead(pid: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def save_log(database: Database, job_id: int, token: int, worker_name: str, text: str) -> None:
    attempt = {"job_id": job_id, "token": token}
    with suppress(sa.exc.IntegrityError), database.write() as connection:  # its job may be deleted
        connection.execute(sa.delete(job_log).filter_by(**attempt))
        connection.execute(sa.insert(job_log), {**attempt, "worker": worker_name, "text": text})


def read_logs(database: Database, job_id: int) -> tuple[JobRecord, list[tuple[str, str]]]:
    """The job, and the worker and the log of each of its attempts."""
    with database.read() as connection:
        found = connection.execute(sa.select(job).where(job.c.id == job_id)).first()
        if found is None:
            raise InputError(
                f"There is no job {job_id}. List them with: "
                'recli sql "SELECT job_id, title, state FROM jobs"'
            )
        logs = sa.select(job_log).where(job_log.c.job_id == job_id).order_by(job_log.c.token)
        return JobRecord.of(found), [(own.worker, own.text) for own in connection.execute(logs)]
