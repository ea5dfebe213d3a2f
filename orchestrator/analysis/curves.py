"""What a grid's runs and predictions show, beyond their scores."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from recli.orchestrator.analysis.lineage import lineage
from recli.orchestrator.queue.summaries import seeds_of
from recli.shared.datasets.annotated.answers import Types, is_joined, joined_types
from recli.shared.datasets.example import OUT_OF_REACH
from recli.shared.metrics import score
from recli.shared.states import RunKind, RunState
from recli.shared.store.database import Database
from recli.shared.store.examples import load_labels
from recli.shared.store.records import GridRecord
from recli.shared.store.tables import epoch, example, grid_job, job, prediction, run

_BINS = 5


@dataclass(frozen=True)
class Curve:
    cell_id: int
    state: RunState | RunKind  # complete or pruned for a trial, and otherwise final
    params: dict[str, Any]
    scores: list[float]  # on dev, after each epoch
    study: str = ""  # of a trial. Each fold has its own


def curves(database: Database, grid: GridRecord) -> list[Curve]:
    with database.read() as connection:
        rows = connection.execute(
            sa.select(
                grid_job.c.cell_id,
                *run.c["id", "kind", "state", "params", "study"],
                epoch.c.dev_score,
            )
            .select_from(grid_job.join(job).join(run).join(epoch))
            .where(
                grid_job.c.grid_id == grid.id, run.c.state.in_((RunState.COMPLETE, RunState.PRUNED))
            )
            .order_by(run.c.id, epoch.c.epoch)
        )
        found: dict[int, Curve] = {}
        for row in rows:
            state = RunKind.FINAL if row.kind == RunKind.FINAL else row.state
            found.setdefault(
                row.id, Curve(row.cell_id, state, row.params, [], row.study or "")
            ).scores.append(row.dev_score)
    return list(found.values())


class Predicted(NamedTuple):
    run_id: int
    example_id: str
    gold: str
    predicted: str
    confidence: float
    position: int
    text: str
    subject: str
    object: str
    subject_start: int
    object_start: int
    subject_type: str | None
    object_type: str | None
    pair_status: str | None

    @property
    def types(self) -> Types:
        return self.subject_type or "", self.object_type or ""


class Predictions:
    """A cell's test predictions, with their examples, for all of its seeds together."""

    def __init__(self, database: Database, grid: GridRecord, cell_id: int) -> None:
        self._database, self._grid = database, grid
        own = (example.c.dataset_hash == grid.dataset_hash) & (example.c.split == "test")
        columns = [*prediction.c[Predicted._fields[:5]], *example.c[Predicted._fields[5:]]]
        with database.read() as connection:
            self._seeds = [[final.id for final in seed] for seed in seeds_of(connection, cell_id)]
            run_ids = [run_id for seed in self._seeds for run_id in seed]
            rows = connection.execute(
                sa.select(*columns)
                .join(example, own & (example.c.example_id == prediction.c.example_id))
                .where(prediction.c.run_id.in_(run_ids), prediction.c.split == "test")
            )
            self.rows = list(map(Predicted._make, rows))

    def confusions(self) -> Counter[tuple[str, str]]:
        return Counter((row.gold, row.predicted) for row in self.rows)

    def scores_by(self, measures: np.ndarray) -> dict[str, float]:
        """In up to five ranges with about as many examples each. `measures` are by position."""
        values, grid = measures[[row.position for row in self.rows]], self._grid
        starts = np.unique(np.quantile(values, np.arange(_BINS) / _BINS, method="lower"))
        places, scores = np.searchsorted(starts, values, side="right") - 1, {}
        for place, start in enumerate(starts):
            own = [self.rows[n] for n in np.flatnonzero(places == place).tolist()]
            labels = [row.gold for row in own], [row.predicted for row in own]
            found = score(*labels, grid.negative_label, grid.metric)
            end = values[places == place].max()
            scores[f"{start}" if start == end else f"{start}-{end}"] = found.overall[grid.metric]
        return scores

    def worst_errors(self, run_id: int, count: int) -> list[Predicted]:
        """Of that run and its seed's other folds, among the pairs that they were asked about."""
        runs = next(seed for seed in self._seeds if run_id in seed)
        joined = {own: self._joined_types(own) for own in runs}
        rows = (row for row in self.rows if row.run_id in runs and row.pair_status != OUT_OF_REACH)
        errors = (r for r in rows if r.gold != r.predicted and is_joined(r.types, joined[r.run_id]))
        return sorted(errors, key=lambda row: -row.confidence)[:count]

    def _joined_types(self, run_id: int) -> set[Types] | None:
        recipe = lineage(self._database, self._grid, run_id).recipe
        if not recipe.skips_types:
            return None
        rows = load_labels(self._database, recipe.dataset_hash, recipe.fold or 1)
        return joined_types((r.question for r in rows if r.split == "train"), recipe.negative_label)
