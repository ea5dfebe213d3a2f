"""Confidences that mean what they say: of the answers given with 0.8, four in five are right."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

UNKNOWN = -1  # the class of a label that train lacks
_LEAST_WEIGHT, _MOST_WEIGHT = 0.01, 100.0


class Pooling(NamedTuple):
    weights: np.ndarray
    loss: float  # summed over the examples


def probabilities_of(logits: np.ndarray, temperature: float | None = None) -> np.ndarray:
    return np.exp(_logs_of(logits.astype(np.float64) / (temperature or 1)))


def fit_temperature(logits: np.ndarray, classes: np.ndarray) -> float:
    """Guo et al. 2017. The loss is convex, so no optimiser need be imported by every job."""
    if (classes == UNKNOWN).all():
        return 1.0
    loss, weights = _log_loss([logits], classes), np.geomspace(_LEAST_WEIGHT, _MOST_WEIGHT, 10_001)
    best = bisect_left(weights, 0, hi=len(weights) - 1, key=lambda own: loss(own[None])[1][0])
    return float(1 / weights[best])


def fit_pooling(members: Sequence[np.ndarray], classes: np.ndarray) -> Pooling:
    """The weights with which the sum of these logits has the least log loss."""
    from scipy.optimize import minimize

    start, bounds = np.full(len(members), 1 / len(members)), (_LEAST_WEIGHT, _MOST_WEIGHT)
    found = minimize(_log_loss(members, classes), start, jac=True, bounds=[bounds] * len(members))
    return Pooling(found.x, float(found.fun))


def _log_loss(
    members: Sequence[np.ndarray], classes: np.ndarray
) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """With its gradient, given the members' weights.

    Each true class counts as a little less than sure (Platt 1999). Otherwise a small dev set
    without an error would make every answer certain.
    """
    is_known = classes != UNKNOWN
    logits, classes = np.array(members, np.float64)[:, is_known], classes[is_known]
    doubt = 1 / (len(classes) + 2)
    targets = np.full(logits.shape[1:], doubt / (logits.shape[2] - 1))
    targets[np.arange(len(classes)), classes] = 1 - doubt

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = _logs_of(np.tensordot(weights, logits, 1))
        return -(targets * logs).sum(), np.tensordot(logits, np.exp(logs) - targets)

    return loss


def _logs_of(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
