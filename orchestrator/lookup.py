"""Finding a grid by its name."""

from typing import Any

import sqlalchemy as sa

from shared.errors import InputError, unknown
from shared.store.database import Database
from shared.store.tables import grid

Grid = sa.Row[Any]

_LATEST_FIRST = sa.select(grid).order_by(grid.c.submitted_at.desc())


def grid_names(database: Database) -> list[str]:
    with database.read() as connection:
        return list(connection.scalars(_LATEST_FIRST.with_only_columns(grid.c.name)))


def find_grid(database: Database, name: str | None) -> Grid:
    """The grid of that name, or else the one submitted last."""
    query = _LATEST_FIRST if name is None else _LATEST_FIRST.where(grid.c.name == name)
    with database.read() as connection:
        if found := connection.execute(query.limit(1)).first():
            return found
    if names := grid_names(database):
        raise unknown("grid", name, names[:20])
    raise InputError(f"{database} has no grids yet. Try `recli submit-grid --dataset demo`.")
