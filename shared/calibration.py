"""Confidences that mean what they say: of the answers given with 0.8, four in five are right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

UNKNOWN = -1  # the class of a label that train lacks
_LEAST_WEIGHT, _MOST_WEIGHT = 0.01, 100.0


class Pooling(NamedTuple):
    weights: np.ndarray
    loss: float  # summed over the examples


def probabilities_of(logits: np.ndarray, temperature: float | None = None) -> np.ndarray:
    return softmax(logits.astype(np.float64) / (temperature or 1), axis=1)


def fit_temperature(logits: np.ndarray, classes: np.ndarray) -> float:
    """Guo et al. 2017. It changes no prediction."""
    return 1 / float(fit_pooling([logits], classes).weights[0])


def fit_pooling(members: Sequence[np.ndarray], classes: np.ndarray) -> Pooling:
    """The weights with which the sum of these logits has the least log loss.

    Each true class counts as a little less than sure (Platt 1999). Otherwise a small dev set
    without an error would make every answer certain.
    """
    is_known = classes != UNKNOWN
    logits, classes = np.array(members, np.float64)[:, is_known], classes[is_known]
    if not len(classes):
        return Pooling(np.full(len(members), 1 / len(members)), 0.0)
    doubt = 1 / (len(classes) + 2)
    targets = np.full(logits.shape[1:], doubt / (logits.shape[2] - 1))
    targets[np.arange(len(classes)), classes] = 1 - doubt

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.tensordot(weights, logits, 1), axis=1)
        return -(targets * logs).sum(), np.tensordot(logits, np.exp(logs) - targets)

    bounds = [(_LEAST_WEIGHT, _MOST_WEIGHT)] * len(members)
    found = minimize(loss, np.full(len(members), 1 / len(members)), jac=True, bounds=bounds)
    return Pooling(found.x, float(found.fun))
