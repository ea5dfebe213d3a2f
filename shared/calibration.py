"""Confidences that mean what they say: of the answers given with 0.8, four in five are right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

UNKNOWN = -1  # the class of a label that train lacks
_LEAST, _MOST = 0.01, 100.0  # of a temperature, and of a weight
_ENOUGH = 10_000  # examples, for fitting one number
_TRIED, _NARROWINGS = 13, 4


class Pooling(NamedTuple):
    weights: np.ndarray
    loss: float  # summed over the examples


def probabilities_of(logits: np.ndarray, temperature: float | None = None) -> np.ndarray:
    return np.exp(_logs_of(logits.astype(np.float64) / (temperature or 1)))


def fit_temperature(logits: np.ndarray, classes: np.ndarray) -> float:
    """With which a confidence best foretells whether its answer is right, by log loss.

    The loss over all classes (Guo et al. 2017) spends its one number on the unlikely ones too.
    """
    if not len(classes):
        return 1.0
    some = slice(None, None, len(classes) // _ENOUGH + 1)
    logits, is_right = logits[some], logits[some].argmax(1) == classes[some]
    targets = np.abs(is_right - _doubt(len(is_right)))

    def loss(temperature: float) -> float:
        confidences = probabilities_of(logits, temperature).max(1).clip(max=1 - 1e-15)
        return -(targets @ np.log(confidences) + (1 - targets) @ np.log1p(-confidences))

    low, high = _LEAST, _MOST
    for _ in range(_NARROWINGS):  # it need not be convex, so an optimiser could stop short
        tried = np.geomspace(low, high, _TRIED)
        best = int(np.argmin(list(map(loss, tried))))
        low, high = tried[max(best - 1, 0)], tried[min(best + 1, _TRIED - 1)]
    return float(tried[best])


def fit_pooling(members: Sequence[np.ndarray], classes: np.ndarray) -> Pooling:
    """The weights with which the sum of these logits has the least log loss over all classes."""
    from scipy.optimize import minimize  # which no job needs

    is_known = classes != UNKNOWN
    logits, classes = np.array(members, np.float64)[:, is_known], classes[is_known]
    targets = np.full(logits.shape[1:], (doubt := _doubt(len(classes))) / (logits.shape[2] - 1))
    targets[np.arange(len(classes)), classes] = 1 - doubt

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = _logs_of(np.tensordot(weights, logits, 1))
        return -(targets * logs).sum(), np.tensordot(logits, np.exp(logs) - targets)

    start = np.full(len(members), 1 / len(members))
    found = minimize(loss, start, jac=True, bounds=[(_LEAST, _MOST)] * len(members))
    return Pooling(found.x, float(found.fun))


def _doubt(examples: int) -> float:
    """In each true label (Platt 1999), or a small dev set without errors would give certainty."""
    return 1 / (examples + 2)


def _logs_of(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
