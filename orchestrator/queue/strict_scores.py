"""Each cell's scores on the entities that its taggers have found."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean, stdev
from typing import Any

import sqlalchemy as sa

from recli.shared.datasets.annotated.matching import Matches
from recli.shared.specs.jobs import StrictJob
from recli.shared.states import JobState
from recli.shared.store.database import Database
from recli.shared.store.records import JobRecord
from recli.shared.store.tables import cell, grid, grid_job, job, need


def awaited(final_id: Any) -> sa.Exists:
    """Whether a strict score has yet to be taken of that job's run."""
    later = job.alias()
    is_due = (later.c.kind == StrictJob.kind) & (later.c.state != JobState.DONE)
    is_unscored = later.c.report["seed"].as_integer().is_(None)
    return sa.exists().where(
        need.c.needs_id == final_id, need.c.job_id == later.c.id, is_due, is_unscored
    )


def awaits_strict_score(database: Database, final_id: int) -> bool:
    with database.read() as connection:
        return bool(connection.scalar(sa.select(awaited(final_id))))


def strict_job_of(connection: sa.Connection, grid_id: int, final_id: int) -> JobRecord | None:
    own = sa.select(job).join(grid_job).join(need, need.c.job_id == job.c.id)
    own = own.where(grid_job.c.grid_id == grid_id, need.c.needs_id == final_id)
    row = connection.execute(own.where(job.c.kind == StrictJob.kind)).first()
    return JobRecord.of(row) if row else None


def summarise_strict(connection: sa.Connection, cell_ids: Iterable[int]) -> None:
    """A seed's score pools its folds."""
    reports = sa.select(job.c.report, grid.c.folds).select_from(grid_job.join(job).join(grid))
    for cell_id in cell_ids:
        by_seed, whole = defaultdict(list), 1
        own = reports.where(grid_job.c.cell_id == cell_id, job.c.kind == StrictJob.kind)
        for report, folds in connection.execute(own.where(job.c.report.is_not(None))):
            by_seed[report["seed"]].append(report)
            whole = folds or 1
        if not (seeds := [found for found in by_seed.values() if len(found) == whole]):
            continue
        dev, test, entities = (
            [Matches.total(fold[split][kind] for fold in seed).f1 for seed in seeds]
            for split, kind in (("dev", "relations"), ("test", "relations"), ("test", "entities"))
        )
        values = {"strict_dev_mean": fmean(dev), "strict_test_mean": fmean(test)}
        values |= {"entity_test_mean": fmean(entities)}
        spread = stdev(test) if test[1:] else None
        connection.execute(
            sa.update(cell).filter_by(id=cell_id).values(**values, strict_test_std=spread)
        )
