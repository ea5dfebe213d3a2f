"""Parsed sentences as flat arrays. Tokens are numbered across all sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from worker.graphs.ragged import offsets_of

ROOT = -1
_ARRAYS = ("offsets", "heads", "spans")
_STRINGS = ("words", "relations", "lemmas", "pos", "ner", "types")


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
        )

    def stored(self) -> tuple[dict[str, np.ndarray], dict[str, list[str]]]:
        """An artifact's arrays and JSON."""
        return {n: getattr(self, n) for n in _ARRAYS}, {n: getattr(self, n) for n in _STRINGS}

    def sentences(self, masked: bool = False) -> list[list[str]]:
        """Masking hides the mentions from an encoder, which would leak them into their context."""
        words = list(self.words)
        if masked:
            for (start, end), kind in zip(self.spans.reshape(-1, 2), self.types, strict=True):
                words[start:end] = [kind.lower().replace("_", " ") or "something"] * (end - start)
        return [words[start:end] for start, end in pairwise(self.offsets.tolist())]

    def entity_tokens(self) -> np.ndarray:
        """The token that stands for each entity: its last among those with most dependents."""
        dependents = np.bincount(self.heads[self.heads != ROOT], minlength=len(self.words))
        tokens = [
            end - 1 - dependents[start:end][::-1].argmax()
            for start, end in self.spans.reshape(-1, 2)
        ]
        return np.array(tokens, dtype=np.int64).reshape(-1, 2)
