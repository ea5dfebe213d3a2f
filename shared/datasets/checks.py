"""What is odd about a dataset that can be read. Nothing here drops or changes an example."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from shared.datasets.example import SPLITS, Example, Sentence


@dataclass(frozen=True)
class Findings:
    duplicates: list[list[Example]]  # with the same sentence, entities and label
    conflicts: list[list[Example]]  # with the same sentence and entities, and several labels
    shared: dict[tuple[str, str], list[Example]]  # a split's that have a sentence of an earlier one
    untrained_labels: list[str]
    sizes: Counter[str]

    def warnings(self) -> Iterator[str]:
        if self.untrained_labels:
            yield (
                f"Train has no example of {', '.join(map(repr, self.untrained_labels))}. "
                "Dev and test examples with such a label are scored as errors."
            )
        for (earlier, split), examples in self.shared.items():
            yield (
                f"{len(examples):,} of {self.sizes[split]:,} {split} examples share their sentence "
                f"with a {earlier} example. The given splits are kept."
            )
        if repeats := sum(len(group) - 1 for group in self.duplicates):
            yield (
                f"Rows that repeat another: {repeats:,}, such as {places(self.duplicates[0][:2])}. "
                "All are kept."
            )
        if self.conflicts:
            yield (
                f"Entity pairs with more than one label: {len(self.conflicts):,}, such as "
                f"{places(self.conflicts[0][:2])}. All are kept; a model can get one right."
            )


def places(examples: Sequence[Example]) -> str:
    return " and ".join(example.where or example.id for example in examples)


def check(examples: Sequence[Example]) -> Findings:
    by_pair: dict[object, dict[str, list[Example]]] = defaultdict(lambda: defaultdict(list))
    sentences: dict[str, set[str]] = defaultdict(set)
    identities = [example.sentence.identity for example in examples]
    for example, identity in zip(examples, identities, strict=True):
        by_pair[identity, _spans(example.sentence)][example.label].append(example)
        sentences[example.split].add(identity)
    shared = {
        (earlier, split): [
            example
            for example, identity in zip(examples, identities, strict=True)
            if example.split == split and identity in sentences[earlier]
        ]
        for earlier, split in combinations(SPLITS, 2)
    }
    trained = {example.label for example in examples if example.split == "train"}
    return Findings(
        [group for labels in by_pair.values() for group in labels.values() if len(group) > 1],
        [[group[0] for group in labels.values()] for labels in by_pair.values() if len(labels) > 1],
        {splits: found for splits, found in shared.items() if found},
        sorted({example.label for example in examples} - trained),
        Counter(example.split for example in examples),
    )


def _spans(sentence: Sentence) -> tuple[int, ...]:
    """Counted without white space, as a sentence's identity is."""
    bounds = (*sentence.subject, *sentence.object)
    return tuple(len("".join(sentence.text[:bound].split())) for bound in bounds)
