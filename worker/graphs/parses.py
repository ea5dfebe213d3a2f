"""Parsed sentences as flat arrays. Tokens are numbered across all sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from worker.graphs.ragged import offsets_of

ROOT = -1


@dataclass(frozen=True)
class Parses:
    words: list[str]
    relations: list[str]  # of each token to its head
    offsets: np.ndarray  # sentence i has the tokens offsets[i] .. offsets[i + 1]
    heads: np.ndarray  # each token's head, or ROOT
    spans: np.ndarray  # (sentence, subject or object, start or exclusive end)

    @classmethod
    def join(cls, parts: Sequence["Parses"]) -> "Parses":
        shifts = offsets_of([len(part.words) for part in parts])
        shifted = list(zip(parts, shifts, strict=False))
        return cls(
            words=[word for part in parts for word in part.words],
            relations=[relation for part in parts for relation in part.relations],
            offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            heads=np.concatenate(
                [np.where(p.heads == ROOT, ROOT, p.heads + s) for p, s in shifted]
            ),
            spans=np.concatenate([part.spans + shift for part, shift in shifted]),
        )

    def sentences(self) -> list[list[str]]:
        return [self.words[start:end] for start, end in pairwise(self.offsets.tolist())]

    def entity_tokens(self) -> np.ndarray:
        """The token that stands for each entity: its last among those with most dependents."""
        dependents = np.bincount(self.heads[self.heads != ROOT], minlength=len(self.words))
        tokens = [
            end - 1 - dependents[start:end][::-1].argmax()
            for start, end in self.spans.reshape(-1, 2)
        ]
        return np.array(tokens, dtype=np.int64).reshape(-1, 2)
