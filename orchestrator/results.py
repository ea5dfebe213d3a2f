"""A grid's table of results."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from orchestrator.lookup import Grid
from orchestrator.published import published_f1
from orchestrator.states import UNFINISHED
from shared.store.database import Database
from shared.store.tables import cell, grid_job, job, metric, run


def read_results(database: Database, grid: Grid) -> list[dict[str, Any]]:
    """A row for each cell, in the order planned. A cell with no final run yet has no scores."""
    in_grid = grid_job.c.grid_id == grid.id
    with database.read() as connection:
        cells = connection.execute(
            sa.select(cell, run.c.params)
            .outerjoin(run)
            .where(cell.c.grid_id == grid.id)
            .order_by(cell.c.id)
        ).all()
        job_states = defaultdict(set)
        for cell_id, state in connection.execute(
            sa.select(grid_job.c.cell_id, grid_job.c.state).where(in_grid).distinct()
        ):
            job_states[cell_id].add(state)
        weighted = connection.execute(
            sa.select(grid_job.c.cell_id, sa.func.avg(metric.c.value))
            .select_from(grid_job.join(job).join(metric, metric.c.run_id == job.c.run_id))
            .where(in_grid, metric.c.split == "test", metric.c.name == "weighted_f1")
            .group_by(grid_job.c.cell_id)
        )
        weighted_f1 = {cell_id: mean for cell_id, mean in weighted}  # noqa: C416 (not a mapping)
    return [
        {
            "cell_id": row.id,
            "grid": grid.name,
            "dataset": grid.dataset,
            "dataset_hash": grid.dataset_hash,
            **{name: getattr(row, name) for name in ("model", "graph", "features", "kg", "varied")},
            "state": _state(job_states[row.id], grid.cancelled),
            "metric": grid.metric,
            **{name: getattr(row, name) for name in ("seeds", "dev_mean", "test_mean", "test_std")},
            "test_weighted_f1": weighted_f1.get(row.id),
            "published_f1": published_f1(
                grid.spec["dataset"], row.model, row.graph, row.features, row.kg
            ),
            "params": row.params,
        }
        for row in cells
    ]


def _state(job_states: set[str], cancelled: bool) -> str:
    if job_states == {"done"}:
        return "done"
    if "failed" in job_states:
        return "failed"
    return "unfinished" if job_states & {*UNFINISHED} and not cancelled else "cancelled"
