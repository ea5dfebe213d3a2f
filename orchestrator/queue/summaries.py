"""Keeps each cell's summary equal to its final runs."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from statistics import fmean, stdev

import sqlalchemy as sa

from recli.orchestrator.queue.strict_scores import awaited
from recli.shared.metrics import score
from recli.shared.resources import GpuGain
from recli.shared.states import RunKind, RunState
from recli.shared.store.records import GridRecord, RunRecord
from recli.shared.store.tables import cell, grid, grid_job, job, prediction, run

Seed = list[RunRecord]  # a cell's final runs with one seed: one for each fold, or else one


def seeds_of(connection: sa.Connection, cell_id: int) -> list[Seed]:
    """Those whose runs are all complete."""
    own = sa.select(run, grid.c.folds).select_from(grid_job.join(job).join(run).join(grid))
    is_final = (run.c.kind == RunKind.FINAL) & (run.c.state == RunState.COMPLETE)
    own = own.where(grid_job.c.cell_id == cell_id, is_final).order_by(run.c.seed, run.c.fold)
    seeds = (list(rows) for _, rows in groupby(connection.execute(own), lambda row: row.seed))
    return [list(map(RunRecord.of, rows)) for rows in seeds if len(rows) == (rows[0].folds or 1)]


def pooled(
    connection: sa.Connection, runs: Sequence[RunRecord], split: str
) -> tuple[list[str], list[str]]:
    """These runs' true and predicted labels together. The database counts each pair of them."""
    pair = prediction.c.gold, prediction.c.predicted
    counted = sa.select(*pair, sa.func.count()).group_by(*pair).filter_by(split=split)
    rows = connection.execute(counted.where(prediction.c.run_id.in_([r.id for r in runs]))).all()
    return [g for g, _, n in rows for _ in range(n)], [p for _, p, n in rows for _ in range(n)]


def score_of(connection: sa.Connection, owner: GridRecord, seed: Seed, split: str) -> float:
    if len(seed) == 1:
        return getattr(seed[0], f"{split}_score")
    labels = pooled(connection, seed, split)
    return score(*labels, owner.negative_label, owner.metric).overall[owner.metric]


def summarise_cells(connection: sa.Connection, cell_ids: Iterable[int]) -> set[int]:
    """Bring the cells up to date, and return their runs that a lower seed has matched on dev.

    A grid with fewer seeds has the lowest ones, so any other run may yet be some cell's best.
    """
    beaten: set[int] = set()
    with_folds: dict[int, GridRecord] = {}
    for cell_id in cell_ids:
        row = connection.execute(
            sa.select(grid, cell.c.seeds).join(cell).where(cell.c.id == cell_id)
        ).one()
        owner, seeds = GridRecord.of(row), seeds_of(connection, cell_id)
        if len(seeds) == row.seeds:  # its seed waits for another fold
            continue
        dev, test = (
            [score_of(connection, owner, s, split) for s in seeds] for split in ("dev", "test")
        )
        finals = [final for seed in seeds for final in seed]
        connection.execute(
            sa.update(cell)
            .where(cell.c.id == cell_id)
            .values(
                seeds=len(seeds),
                dev_mean=fmean(dev),
                test_mean=fmean(test),
                test_std=stdev(test) if len(test) > 1 else None,
                best_run_id=max(finals, key=lambda final: final.dev_score).id,
            )
        )
        if owner.folds:
            with_folds[owner.id] = owner
            continue
        beaten |= _beaten(finals)
    for owner in with_folds.values():
        chosen = chosen_test(connection, owner)
        connection.execute(sa.update(grid).filter_by(id=owner.id).values(chosen_test=chosen))
    return beaten


def _beaten(finals: list[RunRecord]) -> set[int]:
    best = accumulate((final.dev_score for final in finals), max)
    return {own.id for own, score in zip(finals[1:], best, strict=False) if own.dev_score <= score}


def drop_scored_weights(connection: sa.Connection, final: RunRecord, cell_id: int) -> list[str]:
    """Like `drop_beaten_weights`, for a run that has kept its own for a strict score."""
    if not final.fold:
        finals = [own for seed in seeds_of(connection, cell_id) for own in seed]
        return drop_beaten_weights(connection, _beaten(finals) & {final.id})
    connection.execute(sa.update(run).filter_by(id=final.id).values(weights=None))
    return [final.weights] if final.weights else []


def chosen_test(connection: sa.Connection, owner: GridRecord) -> float:
    """The score of taking, in each fold, the cell that is best on that fold's dev.

    The best cell over all folds would not do: one fold's dev examples are the others' test.
    """
    begun = sa.select(cell.c.id).where(cell.c.grid_id == owner.id, cell.c.seeds > 0)
    cells = [
        seeds_of(connection, own) for own in connection.scalars(begun.order_by(cell.c.id)).all()
    ]
    by_fold = [
        max(runs, key=lambda seeds: fmean(final.dev_score for final in seeds))
        for runs in zip(*(zip(*seeds, strict=True) for seeds in cells), strict=True)
    ]
    return fmean(
        score_of(connection, owner, [*seed], "test") for seed in zip(*by_fold, strict=False)
    )


def drop_beaten_weights(connection: sa.Connection, run_ids: set[int]) -> list[str]:
    """Forget the weights of those that are no cell's best, and return the artifacts to delete.

    A trained encoder's stay, since an ensemble would take hours to train them again.
    """
    if not run_ids:
        return []
    beaten = connection.execute(
        sa.select(run.c.id, run.c.weights).where(
            run.c.id.in_(run_ids),
            run.c.weights.is_not(None),
            ~sa.exists().where(cell.c.best_run_id == run.c.id),
            ~sa.exists().where(job.c.run_id == run.c.id, job.c.gpu_gain == GpuGain.MUCH),
            ~sa.exists().where(job.c.run_id == run.c.id, awaited(job.c.id)),
        )
    ).all()
    ids = [row.id for row in beaten]
    if ids:
        connection.execute(sa.update(run).where(run.c.id.in_(ids)).values(weights=None))
    return [row.weights for row in beaten]
