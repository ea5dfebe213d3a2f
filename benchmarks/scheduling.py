"""Measures the queue itself, on a PostgreSQL and a Redis of its own.

./in-venv --dev python -m benchmarks.scheduling
"""

import gc
import json
import multiprocessing
import os
import tempfile
import time

import click
import sqlalchemy as sa

from benchmarks import stand_in
from recli.cli.views.formats import print_rows
from recli.orchestrator.planning.plan import plan_grid
from recli.orchestrator.planning.storing import save_grid
from recli.orchestrator.queue import leases
from recli.orchestrator.queue.broker import Broker, Vacancy
from recli.orchestrator.queue.dispatcher import Dispatcher
from recli.orchestrator.queue.progress import read_progress
from recli.orchestrator.queue.workers import live_workers
from recli.shared.resources import CPU
from recli.shared.site import Site
from recli.shared.specs.grid import build_spec
from recli.shared.states import JobState, Queue
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord, WorkerRecord
from recli.shared.store.schema import open_database
from recli.shared.store.tables import job
from tests.support.servers import Postgres, Redis, wait_until

_LOAD = ["workers", "busy", "statements", "new connections", "ms holding the lock", "ms waiting"]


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


def load(database: Database, count: int, seconds: float, rounds: int) -> list[str]:
    """From the first training's claim to the last one's end, for each worker and minute."""
    context = multiprocessing.get_context("fork")
    totals = context.Array("d", len(stand_in.COUNTS))
    workers = [context.Process(target=stand_in.serve, args=(seconds, totals)) for _ in range(count)]
    database.engine.dispose()
    gc.freeze()  # so that the forks share this memory
    for worker in workers:
        worker.start()

    def is_ready() -> bool:
        with database.read() as connection:
            return len(live_workers(connection)) == count

    try:
        wait_until(is_ready, 300)
        grid, before, started = submit(database, count, 0, rounds), totals[:], time.monotonic()
        while read_progress(database, grid.id).state == JobState.RUNNING:
            time.sleep(1)
        minutes = count * (time.monotonic() - started) / 60
        each = [(now - then) / minutes for now, then in zip(totals[:], before, strict=True)]
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
    with database.read() as connection:
        span = sa.select(sa.func.min(job.c.started_at), sa.func.max(job.c.finished_at))
        first, last = connection.execute(span.where(job.c.kind == "final")).one()
        assert connection.scalar(sa.select(sa.func.max(job.c.attempts))) == 1
    statements, connections, held, waited = each
    figures = (statements, connections, 1000 * held, 1000 * waited)
    busy = rounds * seconds / (last - first).total_seconds()
    return [str(count), f"{busy:.1%}", *(f"{figure:.0f}" for figure in figures)]


def cost_per_job(database: Database, redis: Redis, jobs: int) -> list[str]:
    """Takes a whole grid through the queue with no work in its jobs, and a status for each."""
    started = time.perf_counter()
    grid = submit(database, jobs // 10, trials=7, seeds=3)
    planning = time.perf_counter() - started
    dispatcher = Dispatcher(database, broker := Broker(redis.url, database))
    worker = WorkerRecord("benchmark", "", 0, list(Queue), [CPU], None, {CPU: 10**6})
    done, status_seconds, started = 0, 0.0, time.perf_counter()
    while True:
        broker.ask(Vacancy(worker, {str(done): CPU}, worker.capacity))
        if not (offers := dispatcher.dispatch()):
            break
        lease = leases.claim(database, offers[0].job_id, worker.name, 30)
        assert lease is not None
        before = time.perf_counter()
        read_progress(database, grid.id)
        status_seconds += time.perf_counter() - before
        leases.finish(database, lease)
        done += 1
    assert read_progress(database, grid.id).state == "done"
    per_job = [1000 * seconds / done for seconds in (time.perf_counter() - started, status_seconds)]
    return [f"{done:,}", f"{planning:.1f}", *(f"{ms:.1f}" for ms in per_job)]


def large_submission(database: Database, count: int) -> str:
    """Rows with their own tokens, as TACRED has."""
    place = {"subj_start": 0, "subj_end": 0, "obj_start": 2, "obj_end": 2}
    rows = (
        place | {"token": [f"w{n + k}" for k in range(35)], "relation": f"r{n % 40}", "id": str(n)}
        for n in range(count)
    )
    (path := database.site.home / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    plan = plan_grid(build_spec({"dataset": str(path), "any_language": True}), database.site)
    stand_in.count_into(totals := multiprocessing.Array("d", len(stand_in.COUNTS)))
    started = time.perf_counter()
    save_grid(database, plan)
    seconds, held = time.perf_counter() - started, totals[stand_in.COUNTS.index("held")]
    return f"{count:,} rows, {len(plan.jobs):,} jobs: {seconds:.1f} s, {held:.1f} s in the lock"


@click.command()
@click.option("--workers", "counts", default=[8, 32, 128], multiple=True, help="0 skips them.")
@click.option("--seconds", default=60.0, help="Of each job.")
@click.option("--rounds", default=5, help="Jobs for each worker.")
@click.option("--jobs", "sizes", default=[2000, 20_000], multiple=True, help="0 skips them.")
@click.option("--rows", "examples", default=400_000, help="Of one submission; 0 skips it.")
def main(counts: list[int], seconds: float, rounds: int, sizes: list[int], examples: int) -> None:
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

        if rows := [load(fresh_database(), count, seconds, rounds) for count in counts if count]:
            click.echo("For each worker and minute:")
            print_rows(_LOAD, rows)
        if rows := [cost_per_job(fresh_database(), redis, size) for size in sizes if size]:
            print_rows(["jobs", "s to plan and store", "ms a job", "of which status"], rows)
        if examples:
            click.echo(large_submission(fresh_database(), examples))


if __name__ == "__main__":
    main()
