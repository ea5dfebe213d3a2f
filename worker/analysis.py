"""What a grid's runs and predictions show, beyond their scores. It needs no torch."""

from collections import Counter
from collections.abc import Callable, Sequence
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

_BINS = 5
_FEWEST_TRIALS = 4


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


def importances(found: Sequence[Curve]) -> dict[str, float]:
    """Optuna's PED-ANOVA over all cells' trials, at the last epoch that each of a cell reached."""
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

    trials = [curve for curve in found if curve.state != "final"]
    keys = {key for curve in trials for key in curve.params if all(key in c.params for c in trials)}
    searched, behind = set(), []
    for cell_id in sorted({curve.cell_id for curve in trials}):
        own = [curve for curve in trials if curve.cell_id == cell_id]
        searched |= {key for key in keys if len({curve.params[key] for curve in own}) > 1}
        shared = min(len(curve.scores) for curve in own)
        early = [max(curve.scores[:shared]) for curve in own]
        behind += [(curve, value - max(early)) for curve, value in zip(own, early, strict=True)]
    if len(trials) < _FEWEST_TRIALS or len(searched) < 2 or not any(gap for _, gap in behind):
        return {}
    space: dict[str, BaseDistribution] = {}
    for key in sorted(searched):
        values = list(dict.fromkeys(curve.params[key] for curve in trials))
        space[key] = CategoricalDistribution(values)
        if isinstance(values[0], float):
            space[key] = FloatDistribution(min(values), max(values), log=key == "lr")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize")
    for curve, gap in behind:
        params = {key: curve.params[key] for key in space}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=gap))
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=1 / 3)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)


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

    def scores_by(self, measure: Callable[[Any], int]) -> dict[str, float]:
        """In up to five ranges with about as many examples each."""
        values = np.array([measure(row) for row in self.rows])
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


def words_in(row: Any) -> int:
    return len(row.text.split())


def words_between(row: Any) -> int:
    first, second = sorted([(row.subject_start, row.subject), (row.object_start, row.object)])
    return len(row.text[first[0] + len(first[1]) : second[0]].split())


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
