"""Strict scores: an entity is right with its span and its type, and a relation with both of its."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from recli.shared.datasets.annotated.document import Document


class Matches(NamedTuple):
    right: int = 0
    found: int = 0
    gold: int = 0

    @classmethod
    def total(cls, parts: Iterable[Sequence[int]]) -> Matches:
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.found + self.gold, 1)


def entity_matches(gold: Sequence[Document], found: Sequence[Document]) -> Matches:
    keys = ([{own[:3] for own in one.entities} for one in each] for each in (gold, found))
    return _matches(*keys)


def relation_matches(gold: Sequence[Document], found: Sequence[Document]) -> Matches:
    def keys(document: Document) -> set[Hashable]:
        return {(own.subject[:3], own.object[:3], own.label) for own in document.relations}

    return _matches(map(keys, gold), map(keys, found))


def _matches[T](gold: Iterable[set[T]], found: Iterable[set[T]]) -> Matches:
    pairs = zip(gold, found, strict=True)
    return Matches.total((len(true & own), len(own), len(true)) for true, own in pairs)
