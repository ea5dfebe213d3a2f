"""Measures the queue itself, on a PostgreSQL and a Redis of its own.

./in-venv --dev python -m benchmarks.scheduling
"""

import os
import subprocess
import sys
import tempfile
import time

import click
import sqlalchemy as sa

from benchmarks import sleeper
from recli.cli.views.formats import print_rows
from recli.orchestrator.planning.plan import plan_grid
from recli.orchestrator.planning.storing import save_grid
from recli.orchestrator.queue import leases
from recli.orchestrator.queue.broker import Broker
from recli.orchestrator.queue.progress import read_progress
from recli.orchestrator.queue.reconciler import reconcile
from recli.orchestrator.watching import watch_cluster
from recli.shared.site import Site
from recli.shared.specs.grid import build_spec
from recli.shared.states import Queue
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord
from recli.shared.store.schema import open_database
from recli.shared.store.tables import job
from tests.support.servers import Postgres, Redis


def submit(database: Database, cells: int, trials: int, seeds: int) -> GridRecord:
    spec = {
        "dataset": "demo",
        "graphs": "syn",
        "features": "glove",
        "trials": trials,
        "seeds": seeds,
    }
    vary = {"hidden": list(range(1, cells + 1))}
    return save_grid(database, plan_grid(build_spec({**spec, "vary": vary}), database.site))


def busy_share(database: Database, slots: int, rounds: int) -> float:
    """Time asleep over slot time, from the first job's claim to the last job's end."""
    with subprocess.Popen([sys.executable, "-m", "benchmarks.sleeper", str(slots)]) as worker:
        try:
            watch_cluster(database, submit(database, slots, 0, rounds).id, lambda _: None)
        finally:
            worker.terminate()
    with database.read() as connection:
        span = sa.select(sa.func.min(job.c.started_at), sa.func.max(job.c.finished_at))
        first, last = connection.execute(span.where(job.c.kind == "final")).one()
    return rounds * sleeper.SECONDS / (last - first).total_seconds()


def cost_per_job(database: Database, redis: Redis, jobs: int) -> list[str]:
    """Takes a whole grid through the queue with no work in its jobs, and a status for each."""
    started = time.perf_counter()
    grid = submit(database, jobs // 10, trials=7, seeds=3)
    planning = time.perf_counter() - started
    broker, client = Broker(redis.url, database), redis.client()
    done, status_seconds, started = 0, 0.0, time.perf_counter()
    while True:
        reconcile(database, broker)
        waiting = [(queue, ids[-1]) for queue in Queue if (ids := broker.waiting(queue))]
        if not waiting:
            break
        queue, job_id = waiting[0]
        client.rpop(broker.prefix + queue)
        lease = leases.claim(database, job_id, "benchmark", 30)
        assert lease is not None
        before = time.perf_counter()
        read_progress(database, grid.id)
        status_seconds += time.perf_counter() - before
        leases.finish(database, lease)
        done += 1
    assert read_progress(database, grid.id).state == "done"
    per_job = [1000 * seconds / done for seconds in (time.perf_counter() - started, status_seconds)]
    return [f"{done:,}", f"{planning:.1f}", *(f"{ms:.1f}" for ms in per_job)]


@click.command()
@click.option("--slots", default=64)
@click.option("--rounds", default=6, help="Sleeping jobs for each slot; 0 skips that part.")
@click.option("--jobs", "sizes", default=[2000, 20_000], multiple=True)
def main(slots: int, rounds: int, sizes: list[int]) -> None:
    with (
        Postgres(durable=True) as postgres,
        Redis() as redis,
        tempfile.TemporaryDirectory() as home,
    ):

        def fresh_database() -> Database:
            os.environ.pop("RECLI_GLOVE_PATH", None)
            os.environ["RECLI_HOME"] = home
            os.environ["RECLI_BROKER_URL"] = redis.url
            os.environ["RECLI_DATABASE_URL"] = postgres.new_database()
            return open_database(Site.from_environment())

        if rounds:
            share = busy_share(fresh_database(), slots, rounds)
            click.echo(
                f"{slots} slots, {slots * rounds} jobs of {sleeper.SECONDS} s: {share:.1%} busy"
            )
        rows = [cost_per_job(fresh_database(), redis, size) for size in sizes]
        print_rows(["jobs", "s to plan and store", "ms a job", "of which status"], rows)


if __name__ == "__main__":
    main()
