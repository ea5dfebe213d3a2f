"""Finding a grid by its name."""

from typing import Any

import sqlalchemy as sa

from shared.errors import InputError, unknown
from shared.store.database import Database
from shared.store.tables import grid

Grid = sa.Row[Any]


def find_grid(database: Database, name: str | None) -> Grid:
    """The grid of that name, or else the one submitted last."""
    latest_first = sa.select(grid).order_by(grid.c.submitted_at.desc())
    with database.read() as connection:
        query = latest_first if name is None else latest_first.where(grid.c.name == name)
        if found := connection.execute(query.limit(1)).first():
            return found
        if names := connection.scalars(latest_first.with_only_columns(grid.c.name).limit(20)).all():
            raise unknown("grid", name, names)
    raise InputError(f"{database} has no grids yet. Try `recli submit-grid --dataset demo`.")
