"""Lists of different lengths, stored flat with offsets."""

from collections.abc import Sequence

import numpy as np


def offsets_of(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def expand(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges `start .. start + length` joined, and the number of each item's range."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return np.arange(len(owner)) + (starts - offsets_of(lengths)[:-1])[owner], owner


def select(offsets: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the items of `lists`, and where in `lists` each one belongs."""
    return expand(offsets[lists], offsets[lists + 1] - offsets[lists])
