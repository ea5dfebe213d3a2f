"""Which runs an export holds and how much each counts, chosen on dev alone."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean, geometric_mean, median_high

import numpy as np

from recli.orchestrator.analysis.lineage import Lineage, lineage
from recli.orchestrator.queue.lookup import cells_of
from recli.orchestrator.queue.summaries import Seed, seeds_of
from recli.shared.calibration import UNKNOWN, fit_pooling, fit_temperature
from recli.shared.errors import InputError
from recli.shared.metrics import score
from recli.shared.store.artifacts import ArtifactStore, DamagedArtifact
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord
from recli.worker.stages.evaluation import Evaluation

MOST_MEMBERS = 8
_CANDIDATES = 24  # the best on dev
# What a member must take off the log loss, in all and as a share. Any would take a little.
_LEAST_GAIN, _LEAST_SHARE = 2.0, 0.003


@dataclass(frozen=True)
class Member:
    found: Lineage
    temperature: float | None
    epochs: int  # for a refit
    weight: float = 1.0


@dataclass(frozen=True)
class Selection:
    members: list[Member]  # the weightiest first
    dev_score: float
    test_score: float  # with folds, of making this choice within each
    pools_folds: bool = False  # no one run stands for it, so it must be trained on all the data
    notes: list[str] = field(default_factory=list)


def select(database: Database, grid: GridRecord, run_id: int | None, ensemble: bool) -> Selection:
    if ensemble and run_id:
        raise InputError("--ensemble chooses its own runs. Leave out --run.")
    best = lineage(database, grid, run_id)
    if ensemble:
        return _Ensembling(best).select()
    if run_id or not grid.folds:
        member = Member(best, best.run.temperature, best.run.best_epoch)
        return Selection([member], best.run.dev_score, best.run.test_score)
    with database.read() as connection:
        seeds = seeds_of(connection, best.cell.id)
    member = _member(best, max(seeds, key=lambda seed: fmean(run.dev_score for run in seed)))
    return Selection([member], best.cell.dev_mean or 0, best.grid.chosen_test or 0, True)


def _member(of_grid: Lineage, seed: Seed, weight: float = 1.0) -> Member:
    """With the settings that most folds chose, and those folds' epochs and temperature."""
    alike = max(
        ([run for run in seed if run.params == own.params] for own in seed),
        key=lambda runs: (len(runs), fmean(run.dev_score for run in runs)),
    )
    return Member(
        lineage(of_grid.database, of_grid.grid, alike[0].id),
        geometric_mean(run.temperature or 1 for run in alike),
        median_high(run.best_epoch for run in alike),
        weight,
    )


class _Ensembling:
    def __init__(self, best: Lineage) -> None:
        self._best, database, grid = best, best.database, best.grid
        folds = range(1, grid.folds + 1) if grid.folds else [None]
        self._folds = [Evaluation(database, best.recipe.changed(fold=fold)) for fold in folds]
        self._labels = sorted({label for own in self._folds for label in own.classes})
        with database.read() as connection:
            cells = [seeds_of(connection, own.id) for own in cells_of(connection, grid.id)]
        self._seeds: list[Seed] = []
        self._stored: dict[int, dict[str, np.ndarray]] = {}
        for seed in (every := [seed for seeds in cells for seed in seeds]):
            with suppress(DamagedArtifact):
                if all(run.logits for run in seed):
                    read = ArtifactStore(database).read
                    self._stored |= {run.id: read(str(run.logits)).arrays for run in seed}
                    self._seeds.append(seed)
        self._lost = len(every) - len(self._seeds)
        if not self._seeds:
            raise InputError(
                f"The runs of {grid.name} have kept no logits, which --ensemble chooses by. Runs "
                "of earlier versions have none. Submit the grid again, or leave out --ensemble."
            )

    def select(self) -> Selection:
        every = range(len(self._folds))
        chosen = self._choose(every)
        within = [self._choose([fold]) for fold in every] if every[1:] else [chosen]
        tested = np.vstack([self._sum(own, [fold], "test") for fold, own in enumerate(within)])
        dev = self._score(self._sum(chosen, every, "dev"), every, "dev")
        ranked = sorted(chosen.items(), key=lambda pair: -pair[1])
        members = [_member(self._best, self._seeds[number], weight) for number, weight in ranked]
        notes = ["No other run helps on dev, so the ensemble is one model."] * (len(members) == 1)
        if self._lost:
            notes.append(f"{self._lost:,} run(s) have lost their logits, and were not tried.")
        return Selection(members, dev, self._score(tested, every, "test"), len(every) > 1, notes)

    def _choose(self, folds: Sequence[int]) -> dict[int, float]:
        """Seeds by their numbers, with weights. It reads only these folds' dev examples."""
        number_of = {label: number for number, label in enumerate(self._labels)}
        classes = np.array([number_of.get(own, UNKNOWN) for own in self._gold(folds, "dev")])
        scores = [fmean(seed[fold].dev_score for fold in folds) for seed in self._seeds]
        ranked = sorted(range(len(scores)), key=lambda number: -scores[number])[:_CANDIDATES]
        logits = [self._sum({number: 1}, folds, "dev") for number in ranked]
        chosen = choose_members(logits, classes, lambda own: self._score(own, folds, "dev"))
        return {ranked[place]: weight for place, weight in chosen.items()}

    def _sum(self, weights: dict[int, float], folds: Sequence[int], split: str) -> np.ndarray:
        """Calibrated logits for all labels. One that a fold's train lacks is the least likely."""
        parts = []
        for fold in folds:
            runs = ((self._seeds[number][fold], weight) for number, weight in weights.items())
            own = np.sum(
                [self._stored[r.id][split] * (w / (r.temperature or 1)) for r, w in runs], 0
            )
            parts.append(whole := own.min(1, keepdims=True).repeat(len(self._labels), 1) - 1)
            whole[:, np.searchsorted(self._labels, self._folds[fold].classes)] = own
        return np.vstack(parts)

    def _gold(self, folds: Sequence[int], split: str) -> list[str]:
        return [label for fold in folds for label in self._folds[fold].labels(split)]

    def _score(self, logits: np.ndarray, folds: Sequence[int], split: str) -> float:
        grid, answers = self._best.grid, (self._labels[number] for number in logits.argmax(1))
        parts = [self._folds[fold].completed(split, answers) for fold in folds]
        gold, predicted = ([*chain(*own)] for own in zip(*parts, strict=True))
        return score(gold, predicted, grid.negative_label, grid.metric).overall[grid.metric]


def choose_members(
    logits: Sequence[np.ndarray], classes: np.ndarray, score_of: Callable[[np.ndarray], float]
) -> dict[int, float]:
    """From the first, it adds whichever lowers the log loss most, which is steadier than an F1.

    The result never scores below the first.
    """
    members, chosen = [0], {0: 1.0}
    loss, least = fit_pooling(logits[:1], classes).loss, score_of(logits[0])
    while len(members) < min(MOST_MEMBERS, len(logits)):
        tried = {
            number: fit_pooling([logits[own] for own in (*members, number)], classes)
            for number in range(len(logits))
            if number not in members
        }
        number, pooling = min(tried.items(), key=lambda pair: pair[1].loss)
        if loss - pooling.loss < max(_LEAST_GAIN, _LEAST_SHARE * loss):
            break
        members, loss = [*members, number], pooling.loss
        together = np.tensordot(pooling.weights, [logits[own] for own in members], 1)
        if score_of(together) >= least:
            weights = pooling.weights / fit_temperature(together, classes)
            chosen = dict(zip(members, weights.tolist(), strict=True))
    return chosen
