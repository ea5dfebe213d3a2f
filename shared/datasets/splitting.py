"""Seeded splits that keep the rows of one sentence together."""

from collections import Counter
from dataclasses import replace

from shared.datasets.example import Example
from shared.hashing import content_key


def complete_splits(examples: list[Example], seed: int) -> list[Example]:
    """Split 70/15/15 where no splits are given; take 20% of train where only dev is missing."""
    given = {example.split for example in examples}
    if given == {""}:
        return _divide(examples, "", {"test": 0.15, "dev": 0.15}, seed)
    if "dev" not in given:
        return _divide(examples, "train", {"dev": 0.2}, seed)
    return examples


def _divide(
    examples: list[Example], source: str, shares: dict[str, float], seed: int
) -> list[Example]:
    sizes = Counter(e.sentence.identity for e in examples if e.split == source)
    room = {split: share * sizes.total() for split, share in shares.items()}
    chosen = {}
    # Ordered by a hash, so that neither the order of rows nor a library's version matters.
    for identity in sorted(sizes, key=lambda identity: content_key(seed, identity)):
        split = next((split for split, left in room.items() if left >= 0.5), "train")
        if split in room:
            room[split] -= sizes[identity]
        chosen[identity] = split
    return [
        replace(e, split=chosen[e.sentence.identity]) if e.split == source else e for e in examples
    ]
