"""Parsed sentences as flat arrays. Tokens are numbered across all sentences."""

import sys
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from recli.worker.inputs.ragged import offsets_of

ROOT = -1
HIDDEN = "_"  # stands for a word that an explanation takes away
_ARRAYS = ("offsets", "heads", "spans", "spaces")
_STRINGS = ("words", "relations", "lemmas", "pos", "ner", "types")


class Words(NamedTuple):
    """A sentence's tokens, and whether a space follows each."""

    words: tuple[str, ...]
    spaces: tuple[bool, ...]

    @property
    def text(self) -> str:
        return "".join(w + " " * space for w, space in zip(*self, strict=True)).rstrip(" ")

    def places(self) -> list[tuple[int, int]]:
        """Where each token is in `text`."""
        starts = accumulate((len(w) + space for w, space in zip(*self, strict=True)), initial=0)
        return [(start, start + len(word)) for start, word in zip(starts, self.words, strict=False)]


class Passage(NamedTuple):
    """An example as a model that reads text is given it. Spans count its own tokens."""

    text: Words
    spans: tuple[tuple[int, int], ...]  # the subject's and the object's
    types: tuple[str, ...]

    @classmethod
    def from_stored(cls, stored: Sequence[Any]) -> "Passage":
        (words, spaces), spans, types = stored
        text = Words(tuple(map(sys.intern, words)), tuple(spaces))
        return cls(text, tuple(map(tuple, spans)), tuple(types))

    def hiding(self, tokens: Container[int]) -> "Passage":
        words = (HIDDEN if n in tokens else word for n, word in enumerate(self.text.words))
        return self._replace(text=self.text._replace(words=tuple(words)))


@dataclass(frozen=True)
class Parses:
    words: list[str]
    relations: list[str]  # of each token to its head
    lemmas: list[str]
    pos: list[str]
    ner: list[str]
    types: list[str]  # of each sentence's subject and then its object; empty if not given
    offsets: np.ndarray  # sentence i has the tokens offsets[i] .. offsets[i + 1]
    heads: np.ndarray  # each token's head, or ROOT
    spans: np.ndarray  # (sentence, subject or object, start or exclusive end)
    spaces: np.ndarray  # whether one follows each token

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray], strings: Mapping[str, Any]) -> "Parses":
        """Parses that were stored without their spaces are only ever encoded word by word."""
        return cls(**{"spaces": np.ones(len(arrays["heads"]), dtype=bool), **arrays, **strings})

    @classmethod
    def join(cls, parts: Sequence["Parses"]) -> "Parses":
        shifts = offsets_of([len(part.words) for part in parts])
        shifted = list(zip(parts, shifts, strict=False))
        return cls(
            **{name: [item for part in parts for item in getattr(part, name)] for name in _STRINGS},
            offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            heads=np.concatenate(
                [np.where(p.heads == ROOT, ROOT, p.heads + s) for p, s in shifted]
            ),
            spans=np.concatenate([part.spans + shift for part, shift in shifted]),
            spaces=np.concatenate([part.spaces for part in parts]),
        )

    def stored(self) -> tuple[dict[str, np.ndarray], dict[str, list[str]]]:
        """An artifact's arrays and JSON."""
        return {n: getattr(self, n) for n in _ARRAYS}, {n: getattr(self, n) for n in _STRINGS}

    def ranges(self) -> list[range]:
        """The numbers of each sentence's tokens."""
        return [range(start, end) for start, end in pairwise(self.offsets.tolist())]

    def sentences(self) -> list[list[str]]:
        return [self.words[start:end] for start, end in pairwise(self.offsets.tolist())]

    def for_encoder(self, masked: bool = False) -> list[Words]:
        """Masking hides the mentions from an encoder, which would leak them into their context."""
        words, spaces = list(self.words), self.spaces.tolist()
        if masked:
            for (start, end), kind in zip(self.spans.reshape(-1, 2), self.types, strict=True):
                words[start:end] = [kind.lower().replace("_", " ") or "something"] * (end - start)
                before = max(start - 1, 0)  # or the spacing would tell of the mention
                spaces[before:end] = [True] * (end - before)
        cuts = pairwise(self.offsets.tolist())
        return [Words(tuple(words[start:end]), tuple(spaces[start:end])) for start, end in cuts]

    def passages(self) -> list[Passage]:
        spans = (self.spans - self.offsets[:-1, None, None]).tolist()
        return [
            Passage(text, tuple(map(tuple, spans[n])), tuple(self.types[2 * n : 2 * n + 2]))
            for n, text in enumerate(self.for_encoder())
        ]

    def entity_tokens(self, distinct: bool = False) -> np.ndarray:
        """The token that stands for each entity: its last among those with most dependents.

        With `distinct`, two different spans never share it, or both directions would look alike.
        The longer span, or else the earlier, then chooses among the tokens that the other lacks.
        """
        dependents = np.bincount(self.heads[self.heads != ROOT], minlength=len(self.words))

        def best(tokens: np.ndarray) -> int:
            return tokens[::-1][dependents[tokens[::-1]].argmax()]

        chosen = [best(np.arange(start, end)) for start, end in self.spans.reshape(-1, 2)]
        tokens = np.array(chosen, dtype=np.int64).reshape(-1, 2)
        for example in np.flatnonzero(tokens[:, 0] == tokens[:, 1]) if distinct else ():
            spans = self.spans[example].tolist()
            role = max(range(2), key=lambda r: (spans[r][1] - spans[r][0], -spans[r][0]))
            if len(own := np.setdiff1d(np.arange(*spans[role]), np.arange(*spans[1 - role]))):
                tokens[example, role] = best(own)
        return tokens
