"""Lists of different lengths, stored flat with offsets."""

from collections.abc import Iterable, Sequence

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


def similar_lengths(lengths: np.ndarray, padded_size: int) -> list[np.ndarray]:
    """The lists' numbers in groups, shortest first, that fit `padded_size` items when padded."""
    order = np.argsort(lengths, kind="stable")
    cuts = [0]
    for position, length in enumerate(lengths[order].tolist()):
        if position > cuts[-1] and (position - cuts[-1] + 1) * length > padded_size:
            cuts.append(position)
    return np.split(order, cuts[1:])


def owner_of(offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The list that each of these positions is in."""
    return np.searchsorted(offsets, items, side="right") - 1


def numbered(names: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """The distinct names in order, and each name's place among them."""
    first_seen: dict[str, int] = {}
    numbers = np.fromiter((first_seen.setdefault(n, len(first_seen)) for n in names), np.int32)
    distinct = sorted(first_seen)
    return distinct, np.argsort([first_seen[name] for name in distinct]).astype(np.int32)[numbers]
