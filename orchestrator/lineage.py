"""A final run, and the jobs that made its inputs."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from orchestrator.lookup import Grid
from orchestrator.recipe import Recipe
from shared.errors import InputError
from shared.store.database import Database
from shared.store.tables import cell, grid, grid_job, job, run


@dataclass(frozen=True)
class Lineage:
    grid: Grid
    cell: sa.Row[Any]
    run: sa.Row[Any]
    recipe: Recipe
    database: Database

    def job(self, key: str) -> sa.Row[Any]:
        with self.database.read() as connection:
            return connection.execute(sa.select(job).filter_by(key=key)).one()


def winning_run(database: Database, of: Grid) -> int:
    """The best run on dev, of the cell that is best on dev."""
    best = sa.select(cell.c.best_run_id).where(cell.c.grid_id == of.id, cell.c.seeds > 0)
    with database.read() as connection:
        if (run_id := connection.scalar(best.order_by(cell.c.dev_mean.desc(), cell.c.id))) is None:
            raise InputError(f"{of.name} has no final run yet. See `recli status {of.name}`.")
        return run_id


def lineage(database: Database, run_id: int, preferred: Grid) -> Lineage:
    """Several grids can share a run. It is described as one of `preferred`, if it is that."""
    with database.read() as connection:
        link = connection.execute(
            sa.select(grid_job.c.grid_id, grid_job.c.cell_id, job.c.payload)
            .select_from(grid_job.join(job).join(run))
            .where(run.c.id == run_id, run.c.kind == "final", run.c.state == "complete")
            .order_by(grid_job.c.grid_id != preferred.id)
        ).first()
        if link is None:
            raise InputError(
                f"Run {run_id} is not a complete final run. List the best ones: "
                'recli sql "SELECT cell_id, graph, best_run_id FROM results"'
            )
        rows = [
            connection.execute(sa.select(table).filter_by(id=row_id)).one()
            for table, row_id in ((grid, link.grid_id), (cell, link.cell_id), (run, run_id))
        ]
        recipe = Recipe.load(connection, link.payload["recipe"])
    return Lineage(rows[0], rows[1], rows[2], recipe, database)
