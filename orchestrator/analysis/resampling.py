"""A score's noise from the choice of test sentences, by resampling whole sentences."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from recli.shared.metrics import without_direction
from recli.shared.registry import METRICS

RESAMPLES = 1000


class Resampler:
    """Every run is scored on the same resamples, so that differences are paired."""

    def __init__(
        self, sentences: Sequence[object], gold: Sequence[str], metric: str, negative: str | None
    ) -> None:
        """`sentences` is equal for the examples of one sentence."""
        number_of: dict[object, int] = {}
        self._sentence = np.array([number_of.setdefault(s, len(number_of)) for s in sentences])
        size, random = len(number_of), np.random.default_rng(0)
        self._draws = np.empty((size, RESAMPLES), dtype=np.float32)
        for column in self._draws.T:
            column[:] = np.bincount(random.integers(size, size=size), minlength=size)

        self._gold, self._metric, self._negative = np.array(gold), metric, negative
        self._merge = without_direction if metric == "official_f1" else str
        names = sorted({self._merge(label) for label in gold})
        # One more class takes the predictions that no example has.
        self._class_of = {name: number for number, name in enumerate(names)}
        left_out = {"official_f1": "Other", "micro_f1": negative}.get(metric)
        self._counted = np.array([name != left_out for name in names] + [True])
        self._left_out = left_out
        self._actual = self._counts(gold, np.ones(len(gold)))

    def scores(self, predicted: Sequence[str]) -> np.ndarray:
        """The run's score on each resample, as `score` would give it."""
        if compute := METRICS[self._metric].compute:  # a plug-in's, of which nothing is known
            pairs = np.array([self._gold, predicted], dtype=object)
            drawn = (pairs.repeat(n[self._sentence].astype(int), axis=1) for n in self._draws.T)
            return np.array([compute([*gold], [*said], self._negative) for gold, said in drawn])
        correct = self._counts(predicted, self._gold == np.array(predicted))
        answered = self._counts(predicted, np.array(predicted) != self._left_out)
        if self._metric in ("micro_f1", "accuracy"):
            return 2 * correct.sum(0) / np.maximum(answered.sum(0) + self._actual.sum(0), 1)
        each = 2 * correct / np.maximum(answered + self._actual, 1)
        weights = self._actual if self._metric == "weighted_f1" else self._actual > 0
        return (each * weights).sum(0) / np.maximum(weights.sum(0), 1)

    def _counts(self, labels: Sequence[str], amounts: np.ndarray) -> np.ndarray:
        """For each class that counts, and each resample."""
        other = len(self._class_of)
        number_of = {label: self._class_of.get(self._merge(label), other) for label in set(labels)}
        places = [number_of[label] for label in labels], self._sentence
        table = sparse.csr_array(
            (amounts.astype(np.float32), places), (other + 1, len(self._draws))
        )
        return (table @ self._draws)[self._counted].astype(np.float64)
