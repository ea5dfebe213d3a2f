"""A grid's table of results."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from orchestrator.lookup import Grid
from orchestrator.published import published
from orchestrator.runs import UNSEEN
from orchestrator.states import UNFINISHED
from shared.store.database import Database
from shared.store.tables import cell, grid_job, job, metric, run


def read_results(database: Database, grid: Grid) -> list[dict[str, Any]]:
    """A row for each cell, in the order planned. A cell with no final run yet has no scores."""
    in_grid = grid_job.c.grid_id == grid.id
    built, audit = job.alias(), job.alias()
    with database.read() as connection:
        cells = connection.execute(
            sa.select(cell, run.c.params, built.c.report, audit.c.report.label("audit"))
            .outerjoin(run, run.c.id == cell.c.best_run_id)
            .outerjoin(built, built.c.key == cell.c.graph_job)
            .outerjoin(audit, audit.c.key == cell.c.audit_job)
            .where(cell.c.grid_id == grid.id)
            .order_by(cell.c.id)
        ).all()
        job_states = defaultdict(set)
        for cell_id, state in connection.execute(
            sa.select(grid_job.c.cell_id, grid_job.c.state).where(in_grid).distinct()
        ):
            job_states[cell_id].add(state)
        wanted = ("weighted_f1", "examples", grid.metric)
        averages = connection.execute(
            sa.select(
                grid_job.c.cell_id, metric.c.split, metric.c.name, sa.func.avg(metric.c.value)
            )
            .select_from(grid_job.join(job).join(metric, metric.c.run_id == job.c.run_id))
            .where(in_grid, metric.c.split.in_(("test", UNSEEN)), metric.c.name.in_(wanted))
            .group_by(grid_job.c.cell_id, metric.c.split, metric.c.name)
        )
        means = {(cell_id, split, name): mean for cell_id, split, name, mean in averages}
    return [
        {
            "cell_id": row.id,
            "grid": grid.name,
            "dataset": grid.dataset,
            "dataset_hash": grid.dataset_hash,
            **{name: getattr(row, name) for name in ("model", "graph", "features", "kg", "varied")},
            "state": _cell_state(job_states[row.id], grid.cancelled),
            "metric": grid.metric,
            **{name: getattr(row, name) for name in ("seeds", "dev_mean", "test_mean", "test_std")},
            "test_weighted_f1": means.get((row.id, "test", "weighted_f1")),
            "test_unseen_mean": means.get((row.id, UNSEEN, grid.metric)),
            "test_unseen_examples": round(means.get((row.id, UNSEEN, "examples"), 0)),
            **_published(grid, row),
            "params": row.params,
            "graph_report": row.report,
            "kg_audit": row.audit,
            "skipped": grid.skipped,
        }
        for row in cells
    ]


def read_parser_scores(database: Database, grid: Grid) -> dict[str, dict[str, float]]:
    """For a grid that trains a parser, its scores on each split. Empty until it is done."""
    reports = sa.select(job.c.report).join(grid_job).where(grid_job.c.grid_id == grid.id)
    with database.read() as connection:
        return (connection.scalar(reports.where(job.c.kind == "parser")) or {}).get("scores", {})


def _published(grid: Grid, row: sa.Row[Any]) -> dict[str, Any]:
    params = row.params or grid.spec["set"] | row.varied
    found = published(grid.spec["benchmark"], row.model, row.graph, row.features, row.kg, params)
    return {f"published_{name}": value for name, value in found._asdict().items()}


def _cell_state(job_states: set[str], cancelled: bool) -> str:
    if job_states == {"done"}:
        return "done"
    if "failed" in job_states:
        return "failed"
    return "unfinished" if job_states & {*UNFINISHED} and not cancelled else "cancelled"
