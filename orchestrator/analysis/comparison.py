"""Which cells really differ from the winner, within a grid or across grids with one test set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from recli.orchestrator.analysis.intervals import Scored, margin
from recli.orchestrator.analysis.resampling import Resampler
from recli.orchestrator.queue.lookup import cells_of
from recli.orchestrator.queue.summaries import final_runs
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.datasets.identity import identity_of
from recli.shared.errors import InputError, unknown
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord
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
class Comparison:
    cells: list[Compared]  # best on dev first
    test_sentences: int
    unfinished: int  # cells with no final run
    shares_dev: bool
    notes: list[str]  # about the rows that its grids have skipped


@dataclass(frozen=True)
class _Cell:
    id: int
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
            finals = final_runs(connection, row.id)
            if finals and (key := tuple(final.id for final in finals)) not in by_runs:
                resampled = [resampler.scores(_predicted(connection, n, test)) for n in key]
                scored = Scored(np.array([f.test_score for f in finals]), np.mean(resampled, 0))
                prefix, title = f"{grid.name}: " * (len(grids) > 1), row.title(c for _, c in rows)
                by_runs[key] = _Cell(
                    row.id, prefix + row.name, prefix + title, row.dev_mean or 0, scored
                )
        dev_sets = {tuple(_examples(connection, grid, "dev")) for grid in grids}
    cells = sorted(by_runs.values(), key=lambda found: -found.dev)
    if not cells:
        raise InputError(f"{grids[0].name} has no final run yet. See `recli status`.")
    reference = _named(cells, against) if against else cells[0]
    return Comparison(
        [_compared(found, reference, len(cells) - 1) for found in cells],
        len(set(sentences)),
        sum(not row.seeds for _, row in rows),
        len(dev_sets) == 1,
        [
            f"{grid.name}: {note}" if len(grids) > 1 else note
            for grid in grids
            for note in skipped_note(grid.skipped)
        ],
    )


def _compared(found: _Cell, reference: _Cell, comparisons: int) -> Compared:
    test = float(found.scored.seeds.mean())
    difference, low, high = test - float(reference.scored.seeds.mean()), None, None
    if found is reference:
        verdict = "reference"
    elif (width := margin(found.scored, reference.scored, comparisons)) is None:
        verdict = "unknown"
    else:
        low, high = difference - width, difference + width
        verdict = "better" if low > 0 else "worse" if high < 0 else "indistinguishable"
    scores = len(found.scored.seeds), found.dev, test, difference, low, high
    return Compared(found.id, found.name, *scores, verdict, found.title)


def _named(cells: list[_Cell], against: str) -> _Cell:
    """By its id, its name or its title, or enough of the words of either."""

    def words(name: str) -> set[str]:
        return {*name.lower().replace(",", " ").split()}

    matches = (
        [c for c in cells if against.lower() in (str(c.id), c.name.lower(), c.title.lower())]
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
                "cannot be paired. Submit them on the same data, with the same --split-seed."
            )
        if (other.metric, other.negative_label) != (first.metric, first.negative_label):
            raise InputError(
                f"{first.name} and {other.name} differ in --metric or --negative-label. "
                "Submit them with the same."
            )
    if not test:
        raise InputError(f"{first.name} trains a parser, and has no cells. Name another grid.")
    return test


def _examples(connection: sa.Connection, grid: GridRecord, split: str) -> list[sa.Row[Any]]:
    names = ("example_id", "text", "label", "subject", "object", "subject_start", "object_start")
    query = sa.select(*(example.c[name] for name in names))
    return sorted(connection.execute(query.filter_by(dataset_hash=grid.dataset_hash, split=split)))


def _predicted(connection: sa.Connection, run_id: int, test: list[sa.Row[Any]]) -> list[str]:
    query = sa.select(prediction.c.example_id, prediction.c.predicted)
    rows = connection.execute(query.filter_by(run_id=run_id, split="test"))
    found = {row.example_id: row.predicted for row in rows}
    return [found[row.example_id] for row in test]
