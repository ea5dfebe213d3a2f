"""An interval for the difference between two cells, from both sources of noise."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.95
# With folds, an example's luck counts where it is tested and again where it is trained on.
_SHARED_TRAINING = 2


@dataclass(frozen=True)
class Scored:
    """A cell's test scores."""

    seeds: np.ndarray  # one for each seed
    resampled: np.ndarray  # their mean, on each resample of the test sentences


def margin(one: Scored, other: Scored, comparisons: int, folds: int | None = None) -> float | None:
    """Half the interval's width. All of the `comparisons` hold together at `LEVEL` (Bonferroni).

    A few seeds are too few to resample, so their variance enters with its degrees of freedom
    (Welch and Satterthwaite). One seed says nothing about it, and gives `None`.
    """
    sizes = np.array([len(one.seeds), len(other.seeds)])
    if sizes.min() < 2:
        return None
    from_seeds = np.array([one.seeds.var(ddof=1), other.seeds.var(ddof=1)]) / sizes
    from_examples = (one.resampled - other.resampled).var(ddof=1)
    variance = from_examples * (_SHARED_TRAINING if folds else 1) + from_seeds.sum()
    if not variance:
        return 0.0
    freedom = min(variance**2 / max((from_seeds**2 / (sizes - 1)).sum(), 1e-300), 1e6)
    return float(stdtrit(freedom, 1 - (1 - LEVEL) / 2 / comparisons) * np.sqrt(variance))
