"""Other scores of a grid's final runs, from their stored predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import fmean, stdev
from typing import Any

from recli.orchestrator.analysis.published import Published
from recli.orchestrator.analysis.results import Result, read_results
from recli.orchestrator.queue.lookup import cells_of
from recli.orchestrator.queue.summaries import chosen_test, pooled, seeds_of
from recli.shared.datasets.labels import Scoring
from recli.shared.metrics import PARTS, score
from recli.shared.names import Axes
from recli.shared.registry import METRICS
from recli.shared.store.database import Database
from recli.shared.store.records import CellRecord, GridRecord


@dataclass(frozen=True)
class LabelResult:
    """A label's test scores in one cell, as means over its seeds."""

    cell: CellRecord
    label: str
    support: int
    precision: float
    recall: float
    f1: float
    f1_std: float | None

    def row(self, grid: GridRecord) -> dict[str, Any]:
        axes = {own.name: getattr(self.cell, own.name) for own in fields(Axes)}
        scores = {name: value for name, value in vars(self).items() if name != "cell"}
        return {
            "cell_id": self.cell.id,
            "grid": grid.name,
            **axes,
            "seeds": self.cell.seeds,
            **scores,
        }


LABEL_COLUMNS = ["cell_id", "grid", *(own.name for own in fields(Axes)), "seeds"]
LABEL_COLUMNS += [own.name for own in fields(LabelResult)][1:]


def results_by(
    database: Database, grid: GridRecord, name: str | None
) -> tuple[GridRecord, list[Result]]:
    """The grid as if the metric `name` were its own, and its table. No run is chosen anew."""
    if name is None or (name := METRICS.checked(name)) == grid.metric:
        return grid, read_results(database, grid)
    grid, results = replace(grid, metric=name), []
    for own in read_results(database, grid):
        if own.seeds:
            dev, test = (_values(database, grid, own, split) for split in ("dev", "test"))
            own = replace(own, dev_mean=fmean(dev), test_mean=fmean(test), test_std=_spread(test))
        results.append(replace(own, published=Published()))
    if grid.chosen_test is not None:
        with database.read() as connection:
            grid = replace(grid, chosen_test=chosen_test(connection, grid))
    return grid, results


def results_per_label(database: Database, grid: GridRecord) -> list[LabelResult]:
    with database.read() as connection:
        cells, results = cells_of(connection, grid.id), []
    for own in cells:
        seeds = [score(*pair, None).per_label for pair in _predictions(database, own, "test")]
        for label in sorted({label for seed in seeds for label in seed}):
            parts = [[s.get(label, {}).get(part, 0) for s in seeds] for part in ("support", *PARTS)]
            support, precision, recall, f1 = map(fmean, parts)
            scores = round(support), precision, recall, f1, _spread(parts[-1])
            results.append(LabelResult(own, label, *scores))
    return results


def _values(database: Database, grid: GridRecord, own: CellRecord, split: str) -> list[float]:
    values = []
    for gold, predicted in _predictions(database, own, split):
        Scoring.of(sorted({*gold}), grid.metric, "")  # refuses a metric that the labels do not suit
        values.append(score(gold, predicted, grid.negative_label, grid.metric).overall[grid.metric])
    return values


def _predictions(
    database: Database, own: CellRecord, split: str
) -> list[tuple[list[str], list[str]]]:
    """For each seed, the true and the predicted labels."""
    with database.read() as connection:
        return [pooled(connection, seed, split) for seed in seeds_of(connection, own.id)]


def _spread(values: Sequence[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None
