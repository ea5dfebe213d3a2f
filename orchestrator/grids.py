"""Storing a plan as a grid, its cells and its jobs."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from orchestrator import states
from orchestrator.cells import summarise_cells
from orchestrator.lifecycle import revive
from orchestrator.lookup import Grid
from orchestrator.planned import PlannedJob, Work
from shared.errors import InputError
from shared.store import tables
from shared.store.database import Database, chunks, utc_now
from shared.store.examples import save_examples
from shared.store.tables import cell, grid, grid_job, job, need
from shared.versions import CODE


def stored_jobs(connection: sa.Connection, keys: list[str]) -> dict[str, sa.Row[Any]]:
    columns = sa.select(job.c.key, job.c.id, job.c.state, job.c.pruned)
    return {
        row.key: row
        for part in chunks(keys)
        for row in connection.execute(columns.where(job.c.key.in_(part)))
    }


def same_grid(connection: sa.Connection, plan: Work) -> Grid | None:
    """The stored grid that asks for the same work. Refuses a name that another grid has."""
    same = grid.c.name == plan.name if plan.name else grid.c.key == plan.key
    found = connection.execute(sa.select(grid).where(same).order_by(grid.c.id)).first()
    if found and found.key != plan.key:
        raise InputError(
            f"The name {plan.name!r} belongs to a grid with other settings or data. Choose another "
            "name; the runs that both grids have in common are not trained again."
        )
    return found


def save_grid(database: Database, plan: Work) -> Grid:
    """Store a new grid, or resume the one that asks for the same work."""
    with database.exclusive() as connection:
        found = same_grid(connection, plan)
        grid_id = found.id if found else _insert(connection, plan, plan.key)
        for planned in filter(_names_a_path, plan.preparation):
            same_job = sa.update(job).where(job.c.key == planned.key)
            connection.execute(same_job.values(payload=planned.payload))
        revive(connection, grid_id)
        resubmitted = sa.update(grid).values(code=CODE, submitted_at=utc_now())
        return connection.execute(resubmitted.where(grid.c.id == grid_id).returning(grid)).one()


def _names_a_path(planned: PlannedJob) -> bool:
    """A model's folder or archive can move, and its jobs keep their keys."""
    payload = planned.payload
    sources = [payload[key]["source"] for key in ("encoder", "parser") if key in payload]
    return bool(payload.get("archive")) or any(Path(source).is_absolute() for source in sources)


def _insert(connection: sa.Connection, plan: Work, key: str) -> int:
    save_examples(connection, plan.columns["dataset_hash"], plan.examples)
    grid_id = connection.execute(
        sa.insert(grid).returning(grid.c.id),
        {
            **plan.columns,
            "name": plan.name or f"{plan.columns['dataset']}-{key[:8]}",
            "key": key,
            "code": CODE,
            "submitted_at": utc_now(),
        },
    ).scalar_one()
    _insert_recipes(connection, plan)
    stored = _insert_jobs(connection, plan)
    columns = ("model", "graph", "features", "kg", "varied", "graph_job", "audit_job")
    _insert_all(
        connection,
        cell,
        [{"grid_id": grid_id, **{name: getattr(c, name) for name in columns}} for c in plan.cells],
    )
    cell_ids = connection.scalars(
        sa.select(cell.c.id).where(cell.c.grid_id == grid_id).order_by(cell.c.id)
    ).all()
    cell_of = {j.key: i for i, c in zip(cell_ids, plan.cells, strict=True) for j in c.jobs}
    links = [
        {
            "grid_id": grid_id,
            "job_id": stored[planned.key].id,
            "cell_id": cell_of.get(planned.key),
            "rank": position,
            "state": stored[planned.key].state,
            "queue": planned.queue,
        }
        for position, planned in enumerate(sorted(plan.jobs, key=lambda job: job.turn))
    ]
    _insert_all(connection, grid_job, links)
    states.start_tally(connection, grid_id)
    summarise_cells(connection, {i for k, i in cell_of.items() if stored[k].state == "done"})
    return grid_id


def _insert_recipes(connection: sa.Connection, plan: Work) -> None:
    recipes = {planned.recipe.key: planned.recipe for planned in plan.cells}
    for part in chunks(list(recipes)):
        known = sa.select(tables.recipe.c.key).where(tables.recipe.c.key.in_(part))
        new = set(part) - set(connection.scalars(known))
        rows = [{"key": key, "body": recipes[key].model_dump()} for key in sorted(new)]
        _insert_all(connection, tables.recipe, rows)


def _insert_jobs(connection: sa.Connection, plan: Work) -> dict[str, sa.Row[Any]]:
    stored = stored_jobs(connection, [planned.key for planned in plan.jobs])
    new = [planned for planned in plan.jobs if planned.key not in stored]
    columns = ("key", "kind", "title", "queue", "payload", "cost", "cost_class")
    rows = [{"state": "waiting", **{name: getattr(j, name) for name in columns}} for j in new]
    _insert_all(connection, job, rows)
    stored |= stored_jobs(connection, [planned.key for planned in new])
    edges = [
        {"job_id": stored[planned.key].id, "needs_id": stored[needed].id}
        for planned in new
        for needed in dict.fromkeys(planned.needs)
    ]
    _insert_all(connection, need, edges)
    return stored


def _insert_all(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    for part in chunks(rows):
        connection.execute(sa.insert(table), part)
