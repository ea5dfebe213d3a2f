"""What a grid's runs and predictions show, beyond their scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from orchestrator.cells import final_runs
from orchestrator.lineage import Lineage
from orchestrator.lookup import Grid
from shared.metrics import score
from shared.store.artifacts import ArtifactStore, DamagedArtifact
from shared.store.database import Database
from shared.store.tables import epoch, example, grid_job, job, prediction, run
from worker.graphs.examples import ExampleGraphs
from worker.graphs.ragged import offsets_of, owner_of
from worker.graphs.sentence import SentenceGraph
from worker.recovery import Recovery

_BINS = 5


@dataclass(frozen=True)
class Curve:
    cell_id: int
    state: str  # complete or pruned for a trial, and otherwise final
    params: dict[str, Any]
    scores: list[float]  # on dev, after each epoch


def curves(database: Database, grid: Grid) -> list[Curve]:
    with database.read() as connection:
        rows = connection.execute(
            sa.select(
                grid_job.c.cell_id,
                run.c.id,
                run.c.kind,
                run.c.state,
                run.c.params,
                epoch.c.dev_score,
            )
            .select_from(grid_job.join(job).join(run).join(epoch))
            .where(grid_job.c.grid_id == grid.id, run.c.state.in_(("complete", "pruned")))
            .order_by(run.c.id, epoch.c.epoch)
        )
        found: dict[int, Curve] = {}
        for row in rows:
            state = "final" if row.kind == "final" else row.state
            found.setdefault(row.id, Curve(row.cell_id, state, row.params, [])).scores.append(
                row.dev_score
            )
    return list(found.values())


class Predictions:
    """A cell's test predictions, with their examples, for all of its seeds together."""

    def __init__(self, database: Database, grid: Grid, cell_id: int) -> None:
        self._grid = grid
        own = (example.c.dataset_hash == grid.dataset_hash) & (example.c.split == "test")
        with database.read() as connection:
            run_ids = [final.id for final in final_runs(connection, cell_id)]
            self.rows = connection.execute(
                sa.select(
                    prediction,
                    *(c for c in example.c if c.name not in (*prediction.c.keys(), "tokens")),
                )
                .join(example, own & (example.c.example_id == prediction.c.example_id))
                .where(prediction.c.run_id.in_(run_ids), prediction.c.split == "test")
            ).all()

    def confusions(self) -> Counter[tuple[str, str]]:
        return Counter((row.gold, row.predicted) for row in self.rows)

    def scores_by(self, measures: np.ndarray) -> dict[str, float]:
        """In up to five ranges with about as many examples each. `measures` are by position."""
        values = measures[[row.position for row in self.rows]]
        starts = np.unique(np.quantile(values, np.arange(_BINS) / _BINS, method="lower"))
        places, scores = owner_of(starts, values), {}
        for place, start in enumerate(starts):
            own = [self.rows[n] for n in np.flatnonzero(places == place).tolist()]
            found = score(
                [r.gold for r in own], [r.predicted for r in own], self._grid.negative_label
            )
            end = values[places == place].max()
            scores[f"{start}" if start == end else f"{start}-{end}"] = found.overall[
                self._grid.metric
            ]
        return scores

    def worst_errors(self, run_id: int, count: int) -> list[Any]:
        errors = (row for row in self.rows if row.run_id == run_id and row.gold != row.predicted)
        return sorted(errors, key=lambda row: -row.confidence)[:count]


def token_counts(found: Lineage, positions: Sequence[int]) -> dict[str, np.ndarray]:
    """By position, for the shards that `positions` are in. Lost parses are made again."""
    shards = [found.job(key) for key in found.job(found.recipe.graph).payload["parses"]]
    lengths, distances = np.zeros((2, shards[-1].payload["stop"]), dtype=np.int64)
    starts, recovery = np.array([s.payload["start"] for s in shards]), Recovery(found.database)
    for number in np.unique(owner_of(starts, np.array(positions))):
        own = slice(starts[number], shards[number].payload["stop"])
        parses = recovery.output(shards[number].key).arrays
        lengths[own] = np.diff(parses["offsets"])
        distances[own] = (parses["spans"][..., 0].max(1) - parses["spans"][..., 1].min(1)).clip(
            min=0
        )
    return {"tokens in the sentence": lengths, "tokens between the entities": distances}


def graphs_at(found: Lineage, positions: Sequence[int]) -> list[SentenceGraph] | None:
    """The graphs that the run was given, or `None` if `cache prune` has removed them."""
    store, built = ArtifactStore(found.database), found.job(found.recipe.graph)
    shards = [found.job(key) for key in built.payload["parses"]]
    if not all(made.artifact for made in (built, *shards)):
        return None
    starts = offsets_of([shard.payload["stop"] - shard.payload["start"] for shard in shards])
    try:
        stored, drawn = store.read(built.artifact), []
        graphs = ExampleGraphs.from_stored(stored.arrays, stored.meta)
        for position, shard in zip(positions, owner_of(starts, np.array(positions)), strict=True):
            parses = store.read(shards[shard].artifact)
            start, end = parses.arrays["offsets"][position - starts[shard] :][:2]
            words = parses.meta["words"][start:end]
            drawn.append(SentenceGraph.of(graphs, position, words, with_clique=False))
    except DamagedArtifact:
        return None
    return drawn
