"""Keeps each cell's summary equal to its final runs."""

from collections.abc import Iterable
from itertools import accumulate
from statistics import fmean, stdev

import sqlalchemy as sa

from recli.shared.states import RunKind, RunState
from recli.shared.store.records import RunRecord
from recli.shared.store.tables import cell, grid_job, job, run


def final_runs(connection: sa.Connection, cell_id: int) -> list[RunRecord]:
    own = sa.select(run).select_from(grid_job.join(job).join(run)).order_by(run.c.seed)
    is_final = (run.c.kind == RunKind.FINAL) & (run.c.state == RunState.COMPLETE)
    rows = connection.execute(own.where(grid_job.c.cell_id == cell_id, is_final))
    return list(map(RunRecord.of, rows))


def summarise_cells(connection: sa.Connection, cell_ids: Iterable[int]) -> set[int]:
    """Bring the cells up to date, and return their runs that a lower seed has matched on dev.

    A grid with fewer seeds has the lowest ones, so any other run may yet be some cell's best.
    """
    beaten: set[int] = set()
    for cell_id in cell_ids:
        finals = final_runs(connection, cell_id)
        if not finals:
            continue
        test = [final.test_score for final in finals]
        connection.execute(
            sa.update(cell)
            .where(cell.c.id == cell_id)
            .values(
                seeds=len(finals),
                dev_mean=fmean(final.dev_score for final in finals),
                test_mean=fmean(test),
                test_std=stdev(test) if len(test) > 1 else None,
                best_run_id=max(finals, key=lambda final: final.dev_score).id,
            )
        )
        best_before = accumulate((final.dev_score for final in finals), max)
        later = zip(finals[1:], best_before, strict=False)
        beaten.update(final.id for final, best in later if final.dev_score <= best)
    return beaten


def drop_beaten_weights(connection: sa.Connection, run_ids: set[int]) -> list[str]:
    """Forget the weights of those that are no cell's best, and return the artifacts to delete."""
    if not run_ids:
        return []
    beaten = connection.execute(
        sa.select(run.c.id, run.c.weights).where(
            run.c.id.in_(run_ids),
            run.c.weights.is_not(None),
            ~sa.exists().where(cell.c.best_run_id == run.c.id),
        )
    ).all()
    ids = [row.id for row in beaten]
    if ids:
        connection.execute(sa.update(run).where(run.c.id.in_(ids)).values(weights=None))
    return [row.weights for row in beaten]
