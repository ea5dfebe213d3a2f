"""Makes Redis and Optuna agree with SQL.

Every step can be repeated, and run by several processes at once. Workers and the watching
command all run it, so there is no scheduler to keep alive.
"""

from collections import Counter

import sqlalchemy as sa

from recli.orchestrator.queue import leases
from recli.orchestrator.queue.broker import Broker
from recli.orchestrator.queue.studies import update_studies
from recli.orchestrator.queue.transitions import BACKLOG
from recli.orchestrator.queue.workers import live_workers
from recli.shared.states import JobState
from recli.shared.store.database import Database, clock
from recli.shared.store.tables import grid, grid_job, job, tally
from recli.shared.versions import CODE

_SMALLEST_WINDOW = 2


def reconcile(database: Database, broker: Broker, only_grid_id: int | None = None) -> None:
    leases.expire(database)
    try:
        dispatch(database, broker, only_grid_id)
    finally:
        update_studies(database)


def dispatch(database: Database, broker: Broker, only_grid_id: int | None = None) -> None:
    """Keep about one message in Redis for each slot, and give each to the least served grid.

    What is in Redis is read from Redis, so a lost message is replaced on the next call.
    """
    backlog = BACKLOG.where(tally.c.state != JobState.WAITING, grid.c.code == CODE)
    if only_grid_id is not None:
        backlog = backlog.where(grid.c.id == only_grid_id)
    with database.read() as connection:
        rows = connection.execute(backlog).all()
        workers = [row for row in live_workers(connection) if row.code == CODE]
    for queue in sorted({row.queue for row in rows if row.state == JobState.QUEUED}):
        slots = sum(len(row.devices) for row in workers if row.serves(queue))
        window = max(slots, _SMALLEST_WINDOW)
        sent = broker.waiting(queue)
        if len(sent) >= window:
            continue
        served: Counter[int] = Counter()
        for row in rows:
            if row.queue == queue:
                served[row.grid_id] += row.jobs if row.state == JobState.RUNNING else 0
        with database.read() as connection:
            ready = {grid_id: _next_jobs(connection, grid_id, queue, window) for grid_id in served}
        if chosen := _share_out(ready, served, set(sent), window - len(sent)):
            broker.send(queue, chosen)


def _next_jobs(connection: sa.Connection, grid_id: int, queue: str, count: int) -> list[int]:
    not_before = sa.select(job.c.not_before).where(job.c.id == grid_job.c.job_id).scalar_subquery()
    first = (
        sa.select(grid_job.c.job_id)
        .filter_by(grid_id=grid_id, state=JobState.QUEUED, queue=queue)
        .where(not_before <= clock())
        .order_by(grid_job.c.rank)
        .limit(count)
    )
    return list(connection.scalars(first))


def _share_out(
    ready: dict[int, list[int]], served: Counter[int], sent: set[int], room: int
) -> list[int]:
    """Each grid's next job counts as one more turn for it, and the earliest turns are taken."""
    turns = []
    for grid_id, job_ids in ready.items():
        unsent = [job_id for job_id in job_ids if job_id not in sent]
        first_turn = served[grid_id] + len(job_ids) - len(unsent)
        # On a tie the newer grid goes first: the older one has had the workers to itself.
        turns += [(turn, -grid_id, job_id) for turn, job_id in enumerate(unsent, first_turn)]
    return list(dict.fromkeys(job_id for *_, job_id in sorted(turns)))[:room]
