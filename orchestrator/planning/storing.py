"""Storing a plan as a grid, its cells and its jobs."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import sqlalchemy as sa

from recli.orchestrator.planning.downloads import names_a_path
from recli.orchestrator.planning.work import Work
from recli.orchestrator.queue import transitions
from recli.orchestrator.queue.lifecycle import revive
from recli.orchestrator.queue.strict_scores import summarise_strict
from recli.orchestrator.queue.summaries import summarise_cells
from recli.shared.errors import InputError
from recli.shared.specs.jobs import JobSpec
from recli.shared.states import JobState
from recli.shared.store import tables
from recli.shared.store.database import Database, chunks, insert_rows, utc_now
from recli.shared.store.documents import lacks_documents, save_documents
from recli.shared.store.examples import lacks_examples, save_examples
from recli.shared.store.records import GridRecord
from recli.shared.store.tables import cell, grid, grid_job, job, need
from recli.shared.versions import CODE

_JOBS_AT_ONCE = 500


def pending_jobs(database: Database, plan: Work) -> list[JobSpec]:
    with database.read() as connection:
        _same_grid(connection, plan)
        stored = _stored_jobs(connection, [planned.key for planned in plan.jobs])
    done = {key for key, row in stored.items() if row.state == JobState.DONE}
    if len(done) < len(plan.jobs):
        done -= {key for key, row in stored.items() if row.evicted}
    return [planned for planned in plan.jobs if planned.key not in done]


def _stored_jobs(connection: sa.Connection, keys: list[str]) -> dict[str, sa.Row[Any]]:
    columns = sa.select(job.c.key, job.c.id, job.c.state, job.c.evicted, job.c.gpu_gain)
    return {
        row.key: row
        for part in chunks(keys)
        for row in connection.execute(columns.where(job.c.key.in_(part)))
    }


def _same_grid(connection: sa.Connection, plan: Work) -> int | None:
    """The stored grid that asks for the same work. Refuses a name that another grid has."""
    same = grid.c.name == plan.name if plan.name else grid.c.key == plan.key
    found = connection.execute(sa.select(grid).where(same).order_by(grid.c.id)).first()
    if found and found.key != plan.key:
        raise InputError(
            f"The name {plan.name!r} belongs to a grid with other settings or data. Choose another "
            "name; the runs that both grids have in common are not trained again."
        )
    return found.id if found else None


def save_grid(database: Database, plan: Work) -> GridRecord:
    """Store a new grid, or resume the one that asks for the same work."""
    dataset_hash, turns = plan.columns["dataset_hash"], plan.in_turn()
    while True:
        # The bulk comes first, outside the state lock. No worker sees it until it has a grid.
        save_examples(database, dataset_hash, plan.examples)
        save_documents(database, plan.corpus_hash, plan.documents)
        for start in range(0, len(plan.jobs), _JOBS_AT_ONCE):
            with database.storing() as connection:
                _insert_jobs(connection, plan.jobs[start : start + _JOBS_AT_ONCE])
        with database.exclusive() as connection:
            if (grid_id := _same_grid(connection, plan)) is None:
                stored = _stored_jobs(connection, [planned.key for planned in plan.jobs])
                lacks_jobs = any(planned.key not in stored for planned in plan.jobs)
                if (
                    lacks_jobs
                    or lacks_examples(connection, dataset_hash, len(plan.examples))
                    or lacks_documents(connection, plan.corpus_hash, len(plan.documents))
                ):
                    continue  # deleting another grid has swept them away
                grid_id = _insert_grid(connection, plan, turns, stored)
            return _resume(connection, plan, grid_id)


def _resume(connection: sa.Connection, plan: Work, grid_id: int) -> GridRecord:
    for planned in filter(names_a_path, plan.input_jobs):  # it can move, and keep its key
        same_job = sa.update(job).where(job.c.key == planned.key)
        connection.execute(same_job.values(payload=planned.model_dump()))
    revive(connection, grid_id)
    resubmitted = sa.update(grid).values(code=CODE, submitted_at=utc_now())
    connection.execute(resubmitted.where(grid.c.id == grid_id))
    return GridRecord.one(connection, id=grid_id)


def _insert_grid(
    connection: sa.Connection,
    plan: Work,
    turns: list[tuple[JobSpec, int | None]],
    stored: dict[str, sa.Row[Any]],
) -> int:
    grid_id = connection.execute(
        sa.insert(grid).returning(grid.c.id),
        {
            **plan.columns,
            "name": plan.name or f"{plan.columns['dataset']}-{plan.key[:8]}",
            "key": plan.key,
            "code": CODE,
            "submitted_at": utc_now(),
        },
    ).scalar_one()
    _insert_recipes(connection, plan)
    columns = ("model", "graph", "features", "kg", "varied", "audit_job")
    cells = [
        {"grid_id": grid_id, "graph_job": c.recipe.graph} | {n: getattr(c, n) for n in columns}
        for c in plan.cells
    ]
    if cells:
        connection.execute(sa.insert(cell), cells)
    cell_ids = connection.scalars(
        sa.select(cell.c.id).where(cell.c.grid_id == grid_id).order_by(cell.c.id)
    ).all()
    links: list[dict[str, Any]] = [
        {
            "grid_id": grid_id,
            "job_id": stored[planned.key].id,
            "cell_id": None if number is None else cell_ids[number],
            "rank": position,
            "state": stored[planned.key].state,
            "queue": planned.lane,
            "gpu_gain": stored[planned.key].gpu_gain,
        }
        for position, (planned, number) in enumerate(turns)
    ]
    insert_rows(connection, grid_job, links)
    transitions.start_tally(connection, grid_id)
    begun = {link["cell_id"] for link in links if link["state"] == JobState.DONE}
    summarise_cells(connection, begun.intersection(cell_ids))
    summarise_strict(connection, begun.intersection(cell_ids) if plan.documents else ())
    return grid_id


def _insert_recipes(connection: sa.Connection, plan: Work) -> None:
    recipes = {recipe.key: recipe for planned in plan.cells for recipe in planned.recipes}
    for part in chunks(list(recipes)):
        known = sa.select(tables.recipe.c.key).where(tables.recipe.c.key.in_(part))
        new = set(part) - set(connection.scalars(known))
        rows = [{"key": key, "body": recipes[key].model_dump()} for key in sorted(new)]
        insert_rows(connection, tables.recipe, rows)


def _insert_jobs(connection: sa.Connection, jobs: Sequence[JobSpec]) -> None:
    """Each with its needs, which come before it in a plan."""
    stored = _stored_jobs(connection, [planned.key for planned in jobs])
    new = [(planned, planned.outline()) for planned in jobs if planned.key not in stored]
    rows = [
        {"key": planned.key, "kind": planned.kind, "queue": planned.lane, "title": outline.title}
        | {"payload": planned.model_dump(), "state": JobState.WAITING, "cost": outline.seconds}
        | {"cost_class": outline.cost_class or planned.kind, "gpu_gain": outline.gpu_gain}
        | {"memory": ceil(outline.memory), "gpu_memory": ceil(outline.gpu_memory)}
        for planned, outline in new
    ]
    if rows:
        connection.execute(sa.insert(job), rows)
    named = {key for planned, outline in new for key in (planned.key, *outline.needs)}
    stored = _stored_jobs(connection, list(named))
    if len(stored) < len(named):  # deleting another grid has swept some away
        connection.rollback()
        return
    edges = [
        {"job_id": stored[planned.key].id, "needs_id": stored[needed].id}
        for planned, outline in new
        for needed in dict.fromkeys(outline.needs)
    ]
    insert_rows(connection, need, edges)
