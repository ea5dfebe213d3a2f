"""The spacing of running text, for text that a tokeniser has spaced out."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate

from recli.worker.inputs.parses import Words

# All but the last of a run of spaces, and the spaces that only a tokeniser writes.
_SPARE_SPACE = re.compile(r"\s(?=\s|(?:[.,;:!?)]+|n't|'(?:s|re|ve|ll|d|m))(?:\s|$))|(?<=\s\()\s")


def regular_spacing(text: str) -> tuple[str, Callable[[int], int]]:
    """The parser reads spaces as features, so `Paris .` must become `Paris.` to parse alike.

    Also returns where each offset has moved to.
    """
    removed = [match.start() for match in _SPARE_SPACE.finditer(text)]
    regular = re.sub(r"\s", " ", _SPARE_SPACE.sub("", text))
    return regular, lambda offset: offset - bisect_left(removed, offset)


def spaced(words: Sequence[str]) -> Words:
    """For tokens that come without their text, as a graph bank's do."""
    removed = {match.start() for match in _SPARE_SPACE.finditer(" ".join(words))}
    ends = accumulate(len(word) + 1 for word in words)
    return Words(tuple(words), tuple(end - 1 not in removed for end in ends))
