"""A grid's table of results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import sqlalchemy as sa

from recli.orchestrator.analysis.published import Published, published
from recli.orchestrator.queue.runs import UNSEEN
from recli.orchestrator.queue.summaries import pooled, seeds_of
from recli.shared.metrics import score
from recli.shared.specs.jobs import ParserJob
from recli.shared.states import UNFINISHED, JobState
from recli.shared.store.database import Database
from recli.shared.store.records import CellRecord, GridRecord
from recli.shared.store.tables import STRICT_SCORES, cell, grid_job, job, metric, run

_CELL = ("cell_id", "grid", "dataset", "dataset_hash", "model", "graph", "features", "kg", "varied")
_SCORES = ("metric", "seeds", "dev_mean", "test_mean", "test_std")
_REPORTS = ("graph_report", "kg_audit", "skipped")
PARSER_COLUMNS = ("split", "sentences", "precision", "recall", "f1")
VIEW_COLUMNS = (*_CELL, *_SCORES, "params", "best_run_id", *_REPORTS, *STRICT_SCORES)
PRINTED_COLUMNS = (
    *(*_CELL, "state", *_SCORES, "test_weighted_f1", "test_unseen_mean", "test_unseen_examples"),
    *("published_f1", "published_second_f1", "published_is_doubtful", "params", *_REPORTS),
    *STRICT_SCORES,
)


@dataclass(frozen=True)
class Result(CellRecord):
    state: str  # done, failed, cancelled or unfinished
    test_weighted_f1: float | None
    test_unseen_mean: float | None
    test_unseen_examples: int
    published: Published
    params: dict[str, Any] | None
    graph_report: dict[str, Any] | None
    kg_audit: dict[str, Any] | None

    def row(self, grid: GridRecord, columns: Sequence[str] = PRINTED_COLUMNS) -> dict[str, Any]:
        own = {"cell_id": self.id, "grid": grid.name, **vars(grid), **vars(self)}
        own |= {f"published_{name}": value for name, value in self.published._asdict().items()}
        return {name: own[name] for name in columns}


def read_results(database: Database, grid: GridRecord) -> list[Result]:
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
        for row in (row for row in cells if grid.folds and row.seeds):
            labels = (pooled(connection, seed, "test") for seed in seeds_of(connection, row.id))
            weighted = (score(*own, None).overall["weighted_f1"] for own in labels)
            means[row.id, "test", "weighted_f1"] = fmean(weighted)
    return [
        Result(
            **vars(CellRecord.of(row)),
            state=_cell_state(job_states[row.id], grid.cancelled),
            test_weighted_f1=means.get((row.id, "test", "weighted_f1")),
            test_unseen_mean=means.get((row.id, UNSEEN, grid.metric)),
            test_unseen_examples=round(
                means.get((row.id, UNSEEN, "examples"), 0) * (grid.folds or 1)
            ),
            published=_published(grid, row),
            params=row.params,
            graph_report=row.report,
            kg_audit=row.audit,
        )
        for row in cells
    ]


def read_parser_scores(database: Database, grid: GridRecord) -> list[dict[str, Any]]:
    """For a grid that trains a parser, its scores on each split. Empty until it is done."""
    reports = sa.select(job.c.report).join(grid_job).where(grid_job.c.grid_id == grid.id)
    with database.read() as connection:
        report = connection.scalar(reports.where(job.c.kind == ParserJob.kind)) or {}
    return [
        {"split": split} | {name: round(own[name], 4) for name in PARSER_COLUMNS[1:]}
        for split, own in report.get("scores", {}).items()
    ]


def _published(grid: GridRecord, row: sa.Row[Any]) -> Published:
    params = row.params or grid.spec["set"] | row.varied
    return published(grid.spec["benchmark"], row.model, row.graph, row.features, row.kg, params)


def _cell_state(job_states: set[JobState], cancelled: bool) -> str:
    if job_states == {JobState.DONE}:
        return JobState.DONE
    if JobState.FAILED in job_states:
        return JobState.FAILED
    return "unfinished" if job_states & {*UNFINISHED} and not cancelled else JobState.CANCELLED
