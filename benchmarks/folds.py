"""How often `compare` errs with folds, on simulated sets of 300 examples.

    ./in-venv --dev python -m benchmarks.folds

Each cell is a ridge classifier, really trained in each of five folds, so the folds' scores depend
on each other as in a grid. The cells see the same signal through noise of which a share is common
to all. A seed weighs the training examples at random. The score is macro-F1.
"""

from functools import cache

import click
import numpy as np
from scipy.optimize import brentq

from recli.cli.views.formats import print_rows
from recli.orchestrator.analysis.intervals import Scored, margin
from recli.orchestrator.analysis.resampling import Resampler
from recli.shared.metrics import score

_EXAMPLES, _FOLDS, _SEEDS, _LABELS, _WIDTH = 300, 5, 3, 4, 30
_SIGNAL, _RIDGE, GAP = 2.3, 30, 0.12
_FOLD_OF = np.arange(_EXAMPLES) % _FOLDS
_CLASSES = np.arange(_EXAMPLES) // _FOLDS % _LABELS


def _runs(
    signal: float, noise: np.ndarray, places: list[np.ndarray], random: np.random.Generator
) -> tuple[list[list[str]], float]:
    """Each seed's test predictions, and the mean dev accuracy."""
    vectors, targets = noise + signal * np.eye(_WIDTH)[_CLASSES], np.eye(_LABELS)[_CLASSES]
    tested, dev_right = np.empty((_SEEDS, _EXAMPLES), int), []
    for seed in range(_SEEDS):
        for fold, is_dev in enumerate(places):
            weights = random.gamma(2, 0.5, _EXAMPLES) * (fold != _FOLD_OF) * ~is_dev
            weighted = vectors.T * weights
            model = np.linalg.solve(
                weighted @ vectors + _RIDGE * np.eye(_WIDTH), weighted @ targets
            )
            predicted = (vectors @ model).argmax(1)
            tested[seed, fold == _FOLD_OF] = predicted[fold == _FOLD_OF]
            dev_right.append((predicted == _CLASSES)[is_dev].mean())
    return tested.astype(str).tolist(), float(np.mean(dev_right))


def _grid(
    signals: list[float], common: float, random: np.random.Generator
) -> list[tuple[list[list[str]], float]]:
    places = [(fold != _FOLD_OF) & (random.random(_EXAMPLES) < 0.2) for fold in range(_FOLDS)]
    shared, *own = random.normal(size=(len(signals) + 1, _EXAMPLES, _WIDTH))
    noises = (common**0.5 * shared + (1 - common) ** 0.5 * noise for noise in own)
    return [_runs(s, noise, places, random) for s, noise in zip(signals, noises, strict=True)]


def _scores(runs: list[list[str]]) -> np.ndarray:
    gold = _CLASSES.astype(str).tolist()
    return np.array([score(gold, run, None).overall["macro_f1"] for run in runs])


@cache
def weaker_signal(grids: int) -> float:
    """With which a cell's expected score is lower by `GAP`."""

    def expected(signal: float) -> float:
        random = np.random.default_rng(1)
        return float(np.mean([_scores(_grid([signal], 0, random)[0][0]) for _ in range(grids)]))

    wanted = expected(_SIGNAL) - GAP
    return brentq(lambda signal: expected(signal) - wanted, 1, _SIGNAL, xtol=0.005)


def share_with_a_claim(
    signals: list[float], common: float, grids: int, folds: int | None = _FOLDS
) -> float:
    """Among equals, of any difference. Otherwise, that the last cell is worse than the winner."""
    random, claims, are_equal = np.random.default_rng(0), 0, len({*signals}) == 1
    resampler = Resampler(range(_EXAMPLES), _CLASSES.astype(str).tolist(), "macro_f1", None)
    comparisons = len(signals) - 1
    for _ in range(grids):
        cells = _grid(signals, common, random)
        scored = [Scored(_scores(r), np.mean([*map(resampler.scores, r)], 0)) for r, _ in cells]
        winner = scored[np.argmax([dev for _, dev in cells])]
        for other in scored if are_equal else scored[-1:]:
            ahead = winner.seeds.mean() - other.seeds.mean()
            if (abs(ahead) if are_equal else ahead) > (
                margin(other, winner, comparisons, folds) or 0
            ):
                claims += 1
                break
    return claims / grids


def equal_cells(count: int) -> list[float]:
    return [_SIGNAL] * count


@click.command()
@click.option("--grids", default=400)
def main(grids: int) -> None:
    rows = []
    for common in (0.9, 0.5, 0):
        for cells in (2, 5):
            equal, unequal = equal_cells(cells), [*equal_cells(cells - 1), weaker_signal(200)]
            tried = ((equal, _FOLDS), (equal, None), (unequal, _FOLDS))
            shares = (share_with_a_claim(own, common, grids, folds) for own, folds in tried)
            rows.append([f"{common:.0%}", cells, *(f"{share:.1%}" for share in shares)])
    header = ["a claim among equals", "the same, if folds were one test set", "a gap of 0.12 found"]
    print_rows(["common noise", "cells", *header], rows)


if __name__ == "__main__":
    main()
