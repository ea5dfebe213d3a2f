"""Which cells really differ from the winner, within a grid or across grids with one test set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from recli.orchestrator.analysis.intervals import Scored, margin
from recli.orchestrator.analysis.resampling import Resampler
from recli.orchestrator.queue.lookup import cells_of
from recli.orchestrator.queue.summaries import Seed, score_of, seeds_of
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.datasets.identity import identity_of
from recli.shared.errors import InputError, unknown
from recli.shared.store.database import Database
from recli.shared.store.records import CellRecord, GridRecord
from recli.shared.store.tables import example, prediction


@dataclass(frozen=True)
class Compared:
    cell_id: int
    cell: str  # its short name
    seeds: int
    dev_mean: float
    test_mean: float
    difference: float  # its test score, less the reference's
    low: float | None
    high: float | None
    verdict: str  # reference, better, worse, indistinguishable or unknown
    title: str


@dataclass(frozen=True)
class Unbeaten:
    """A baseline that none of its rivals is really better than."""

    title: str
    test_mean: float
    is_bow: bool  # otherwise it is the best cell without a graph


@dataclass(frozen=True)
class Comparison:
    cells: list[Compared]  # best on dev first
    test_sentences: int
    unfinished: int  # cells with no final run
    shares_dev: bool
    notes: list[str]  # about the rows that its grids have skipped
    unbeaten: list[Unbeaten]
    folds: int | None
    chosen_test: float | None  # of one grid with folds: of choosing a cell within each


@dataclass(frozen=True)
class _Cell:
    row: CellRecord
    name: str
    title: str
    dev: float
    scored: Scored


def compare(database: Database, grids: Sequence[GridRecord], against: str | None) -> Comparison:
    """Against the named cell, or else the best on dev. Test scores never choose the reference."""
    with database.read() as connection:
        test = _shared_test_set(connection, grids)
        sentences = [identity_of(row.text) or row.text for row in test]
        resampler = Resampler(
            sentences, [row.label for row in test], grids[0].metric, grids[0].negative_label
        )
        rows = [(grid, row) for grid in grids for row in cells_of(connection, grid.id)]
        by_runs: dict[tuple[int, ...], _Cell] = {}
        for grid, row in rows:
            seeds = seeds_of(connection, row.id)
            if seeds and (key := tuple(seed[0].id for seed in seeds)) not in by_runs:
                resampled = [resampler.scores(_predicted(connection, s, test)) for s in seeds]
                scores = [score_of(connection, grid, seed, "test") for seed in seeds]
                scored = Scored(np.array(scores), np.mean(resampled, 0))
                prefix, title = f"{grid.name}: " * (len(grids) > 1), row.title(c for _, c in rows)
                by_runs[key] = _Cell(
                    row, prefix + row.name, prefix + title, row.dev_mean or 0, scored
                )
        dev_sets = {
            grid.dataset_hash if grid.folds else tuple(_examples(connection, grid, "dev"))
            for grid in grids
        }
    cells = sorted(by_runs.values(), key=lambda found: -found.dev)
    if not cells:
        raise InputError(f"{grids[0].name} has no final run yet. See `recli status`.")
    reference = _named(cells, against) if against else cells[0]
    folds = max(grid.folds or 0 for grid in grids) or None
    return Comparison(
        [_compared(found, reference, len(cells) - 1, folds) for found in cells],
        len(set(sentences)),
        sum(not row.seeds for _, row in rows),
        len(dev_sets) == 1,
        [
            f"{grid.name}: {note}" if len(grids) > 1 else note
            for grid in grids
            for note in skipped_note(grid.skipped)
        ],
        list(_unbeaten(cells, folds)),
        folds,
        grids[0].chosen_test if len(grids) == 1 else None,
    )


def _unbeaten(cells: list[_Cell], folds: int | None) -> Iterator[Unbeaten]:
    """The bag of words against all others, and the best cell without a graph against the graphs."""
    bags = [c for c in cells if c.row.model == "bow"]
    plain = [c for c in cells if (c.row.graph, c.row.kg) == ("none", "none")]
    for baselines, rivals in (
        (bags, [c for c in cells if c.row.model != "bow"]),
        (plain, [c for c in cells if c.row.graph not in ("", "none") or c.row.kg != "none"]),
    ):
        if baselines and rivals:
            own, found = (
                baselines[0],
                (_compared(c, baselines[0], len(rivals), folds) for c in rivals),
            )
            if not any(c.verdict in ("better", "unknown") and c.difference > 0 for c in found):
                yield Unbeaten(own.title, float(own.scored.seeds.mean()), baselines is bags)


def _compared(found: _Cell, reference: _Cell, comparisons: int, folds: int | None) -> Compared:
    test = float(found.scored.seeds.mean())
    difference, low, high = test - float(reference.scored.seeds.mean()), None, None
    if found is reference:
        verdict = "reference"
    elif (width := margin(found.scored, reference.scored, comparisons, folds)) is None:
        verdict = "unknown"
    else:
        low, high = difference - width, difference + width
        verdict = "better" if low > 0 else "worse" if high < 0 else "indistinguishable"
    scores = len(found.scored.seeds), found.dev, test, difference, low, high
    return Compared(found.row.id, found.name, *scores, verdict, found.title)


def _named(cells: list[_Cell], against: str) -> _Cell:
    """By its id, its name or its title, or enough of the words of either."""

    def words(name: str) -> set[str]:
        return {*name.lower().replace(",", " ").split()}

    matches = (
        [c for c in cells if against.lower() in (str(c.row.id), c.name.lower(), c.title.lower())]
        or [c for c in cells if words(against) <= words(c.name)]
        or [c for c in cells if words(against) <= words(c.title)]
    )
    if len(matches) != 1:
        raise unknown("cell", against, [c.name for c in matches or cells])
    return matches[0]


def _shared_test_set(connection: sa.Connection, grids: Sequence[GridRecord]) -> list[sa.Row[Any]]:
    first, *others = grids
    test = _examples(connection, first, "test")
    for other in others:
        if _examples(connection, other, "test") != test:
            raise InputError(
                f"{first.name} and {other.name} have different test examples, so their scores "
                "cannot be paired. Submit them with the same data, --split-seed and --folds."
            )
        if (other.metric, other.negative_label) != (first.metric, first.negative_label):
            raise InputError(
                f"{first.name} and {other.name} differ in --metric or --negative-label. "
                "Submit them with the same."
            )
    if not test:
        raise InputError(f"{first.name} has no cells. Name another grid.")
    return test


def _examples(connection: sa.Connection, grid: GridRecord, split: str) -> list[sa.Row[Any]]:
    names = ("example_id", "text", "label", "subject", "object", "subject_start", "object_start")
    query = sa.select(*(example.c[name] for name in names))
    return sorted(connection.execute(query.filter_by(dataset_hash=grid.dataset_hash, split=split)))


def _predicted(connection: sa.Connection, seed: Seed, test: list[sa.Row[Any]]) -> list[str]:
    query = sa.select(prediction.c.example_id, prediction.c.predicted)
    own = prediction.c.run_id.in_([final.id for final in seed])
    rows = connection.execute(query.where(own, prediction.c.split == "test"))
    found = {row.example_id: row.predicted for row in rows}
    return [found[row.example_id] for row in test]
