"""The list of live workers, and the logs that they keep of their jobs."""

import socket
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from orchestrator.leases import Lease
from shared.errors import InputError
from shared.store.database import Database, clock
from shared.store.tables import job, job_log, worker
from shared.versions import CODE


@dataclass(frozen=True)
class WorkerInfo:
    name: str
    host: str
    pid: int
    queues: list[str]
    devices: list[str]  # one for each slot
    only_grid_id: int | None
    code: str = CODE


def announce(database: Database, info: WorkerInfo, seconds: float) -> None:
    with database.write() as connection:
        known = sa.update(worker).where(worker.c.name == info.name)
        if not connection.execute(known.values(alive_until=clock() + seconds)).rowcount:
            connection.execute(sa.delete(worker).where(worker.c.alive_until < clock() - 3600))
            connection.execute(
                sa.insert(worker).values(**asdict(info), alive_until=clock() + seconds)
            )


def retire(database: Database, name: str) -> None:
    with database.write() as connection:
        connection.execute(sa.delete(worker).where(worker.c.name == name))


def live_workers(connection: sa.Connection) -> Sequence[sa.Row[Any]]:
    alive = sa.select(worker).where(worker.c.alive_until >= clock())
    return connection.execute(alive.order_by(worker.c.name)).all()


def forget_dead_neighbours(database: Database) -> None:
    """End the leases of this machine's dead workers now, so that a killed grid resumes at once."""
    with database.exclusive() as connection:
        local = connection.execute(sa.select(worker).where(worker.c.host == socket.gethostname()))
        dead = [row.name for row in local if _is_dead(row.pid)]
        held = sa.update(job).where(job.c.state == "running", job.c.worker.in_(dead))
        connection.execute(held.values(lease_until=0))
        connection.execute(sa.delete(worker).where(worker.c.name.in_(dead)))


def _is_dead(pid: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def save_log(database: Database, lease: Lease, worker_name: str, text: str) -> None:
    attempt = {"job_id": lease.job_id, "token": lease.token}
    with database.write() as connection:
        connection.execute(sa.delete(job_log).filter_by(**attempt))
        connection.execute(sa.insert(job_log), {**attempt, "worker": worker_name, "text": text})


def read_logs(database: Database, job_id: int) -> tuple[sa.Row[Any], Sequence[sa.Row[Any]]]:
    """The job, and the log of each of its attempts."""
    with database.read() as connection:
        found = connection.execute(sa.select(job).where(job.c.id == job_id)).first()
        if found is None:
            raise InputError(
                f"There is no job {job_id}. List them with: "
                'recli sql "SELECT job_id, title, state FROM jobs"'
            )
        logs = sa.select(job_log).where(job_log.c.job_id == job_id).order_by(job_log.c.token)
        return found, connection.execute(logs).all()
