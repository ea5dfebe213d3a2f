"""Finding stored grids, cells, jobs and recipes."""

from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from recli.shared.errors import InputError, unknown
from recli.shared.states import UNFINISHED
from recli.shared.store.database import Database
from recli.shared.store.records import CellRecord, GridRecord, JobRecord
from recli.shared.store.tables import Json, cell, grid, grid_job, job, recipe

if TYPE_CHECKING:
    from recli.shared.specs.recipe import Recipe

GRID_COLUMNS = (
    *("grid", "dataset", "dataset_hash", "metric", "negative_label", "state", "cells", "jobs"),
    *("jobs_done", "best_cell_id", "dev_mean", "test_mean", "submitted_at", "spec"),
)

REFITS = "refits"  # in the spec of a grid that an export has made: the grid that it serves

_LATEST_FIRST = sa.select(grid).order_by(grid.c.submitted_at.desc())


def grid_names(database: Database) -> list[str]:
    with database.read() as connection:
        return list(connection.scalars(_LATEST_FIRST.with_only_columns(grid.c.name)))


def find_grid(database: Database, name: str | None) -> GridRecord:
    """The grid of that name, or else the one submitted last."""
    is_users = grid.c.spec[REFITS].as_string().is_(None)
    query = _LATEST_FIRST.where(is_users if name is None else grid.c.name == name)
    with database.read() as connection:
        if found := connection.execute(query.limit(1)).first():
            return GridRecord.of(found)
    if names := grid_names(database):
        raise unknown("grid", name, names[:20])
    raise InputError(f"{database} has no grids yet. Try `recli submit-grid --dataset demo`.")


def find_job(database: Database, key: str) -> JobRecord:
    with database.read() as connection:
        return JobRecord.one(connection, key=key)


def find_recipe(database: Database, key: str) -> Recipe:
    from recli.shared.specs.recipe import Recipe

    with database.read() as connection:
        return Recipe.model_validate(connection.scalar(sa.select(recipe.c.body).filter_by(key=key)))


def cells_of(connection: sa.Connection, grid_id: int) -> list[CellRecord]:
    rows = connection.execute(sa.select(cell).filter_by(grid_id=grid_id).order_by(cell.c.id))
    return list(map(CellRecord.of, rows))


def read_grids(database: Database) -> list[dict[str, Any]]:
    """The view `grids`, latest first."""
    types: dict[str, Any] = {"submitted_at": sa.DateTime, "spec": Json}
    view = sa.table("grids", *(sa.column(name, types.get(name)) for name in GRID_COLUMNS))
    with database.read() as connection:
        rows = connection.execute(sa.select(view).order_by(view.c.submitted_at.desc()))
        return [dict(row) for row in rows.mappings()]


def as_stored_now(database: Database, known: GridRecord) -> GridRecord:
    with database.read() as connection:
        found = connection.execute(sa.select(grid).filter_by(id=known.id, key=known.key)).first()
    if found is None:
        raise InputError(f"The grid {known.name} has been deleted. Submit it again.")
    return GridRecord.of(found)


def unfinished_jobs(connection: sa.Connection, grid_id: int, kind: str) -> list[JobRecord]:
    own = sa.select(job).join(grid_job).where(grid_job.c.grid_id == grid_id, job.c.kind == kind)
    return list(map(JobRecord.of, connection.execute(own.where(grid_job.c.state.in_(UNFINISHED)))))
