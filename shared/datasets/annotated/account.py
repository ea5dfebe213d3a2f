"""What has become of every annotation that was read."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import Any

KINDS = DOCUMENTS, ENTITIES, RELATIONS = "documents", "entities", "relations"


class Fate(StrEnum):
    USED = auto()
    MERGED = auto()
    SET_ASIDE = auto()
    OUT_OF_REACH = auto()  # a relation that no model is asked about, and that counts as a miss


class Account:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, Fate, str]] = Counter()
        self.unread: Counter[str] = Counter()  # annotations that are neither entity nor relation

    def add(self, kind: str, fate: Fate, reason: str = "", count: int = 1) -> None:
        self._counts[kind, fate, reason] += count

    def read(self, kind: str) -> int:
        return sum(n for (own, _, _), n in self._counts.items() if own == kind)

    def reasons(self, kind: str, fate: Fate) -> dict[str, int]:
        counts = self._counts.most_common()
        return {reason: n for (*own, reason), n in counts if own == [kind, fate] and n}

    def report(self) -> dict[str, Any]:
        def of(kind: str) -> dict[str, Any]:
            reasons = {fate.value: self.reasons(kind, fate) for fate in Fate}
            why = {fate: {r: n for r, n in own.items() if r} for fate, own in reasons.items()}
            totals = {fate: sum(own.values()) for fate, own in reasons.items()}
            return totals | {"reasons": {fate: own for fate, own in why.items() if own}}

        fates = {kind: of(kind) for kind in KINDS} | {"not_read": dict(+self.unread)}
        return {kind: self.read(kind) for kind in KINDS} | {"annotations": fates}

    def lines(self) -> Iterator[str]:
        for kind in KINDS:
            totals = {fate: sum(self.reasons(kind, fate).values()) for fate in Fate}
            fates = [f"{n:,} {fate.replace('_', ' ')}" for fate, n in totals.items() if n]
            yield f"{kind.capitalize()}: " + ", ".join([f"{self.read(kind):,} read", *fates])
            for fate in Fate:
                for reason, n in self.reasons(kind, fate).items():
                    yield from [f"  {n:,} {fate.replace('_', ' ')}: {reason}"] * bool(reason)
        if unread := +self.unread:
            yield "Not read: " + ", ".join(f"{n:,} {what}" for what, n in unread.most_common())
