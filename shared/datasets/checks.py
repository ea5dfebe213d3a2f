"""What is odd about a dataset that can be read. Nothing here drops or changes an example."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from recli.shared.datasets.corpus import NOWHERE
from recli.shared.datasets.dataset import Dataset
from recli.shared.datasets.example import SPLITS, Example

_NAMED = 10


@dataclass(frozen=True)
class Groups:
    """Lists of examples, each made when it is asked for."""

    dataset: Dataset
    numbers: np.ndarray
    keys: np.ndarray  # ascending, and equal within a group

    def __len__(self) -> int:
        return len(self._starts())

    def __iter__(self) -> Iterator[Sequence[Example]]:
        starts = self._starts()
        for start, end in zip(starts, np.append(starts[1:], len(self.keys)), strict=False):
            yield self.dataset.among(self.numbers[start:end])

    def _starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.keys, prepend=-1))


@dataclass(frozen=True)
class Findings:
    dataset: Dataset
    duplicates: Groups  # with the same sentence, entities and label
    conflicts: Groups  # with the same sentence and entities, and several labels
    shared: dict[tuple[str, str], Sequence[Example]]  # that have a sentence of an earlier split
    absent_labels: dict[str, list[str]]  # by split

    def warnings(self) -> Iterator[str]:
        for split, labels in self.absent_labels.items():
            more = f" and {len(labels) - _NAMED:,} more" if labels[_NAMED:] else ""
            effect = f"The {split} score says nothing about such a label."
            if split == "train":
                effect = "Dev and test examples with such a label are scored as errors."
            if labels:
                named = ", ".join(map(repr, labels[:_NAMED]))
                yield f"{split.capitalize()} has no example of {named}{more}. {effect}"
        for (earlier, split), examples in self.shared.items():
            yield (
                f"{len(examples):,} of {self.dataset.sizes[split]:,} {split} examples share their "
                f"sentence with a {earlier} example. The given splits are kept."
            )
        if repeats := len(self.duplicates.numbers) - len(self.duplicates):
            yield (
                f"Rows that repeat another: {repeats:,}, such as {_first_two(self.duplicates)}. "
                "All are kept."
            )
        if self.conflicts:
            yield (
                f"Entity pairs with more than one label: {len(self.conflicts):,}, such as "
                f"{_first_two(self.conflicts)}. All are kept; a model can get one right."
            )


def _first_two(groups: Groups) -> str:
    return " and ".join(example.where or example.id for example in next(iter(groups))[:2])


def check(dataset: Dataset) -> Findings:
    corpus, places = dataset.corpus, dataset.split.places
    sentences, kept = corpus.sentence_keys, np.flatnonzero(places != NOWHERE)
    shared = {}
    for (earlier, first), (later, second) in combinations(enumerate(SPLITS), 2):
        own = np.flatnonzero(places == later)
        if len(found := own[np.isin(sentences[own], sentences[places == earlier])]):
            shared[first, second] = dataset.among(found)

    repeated = _groups(dataset, kept, sentences[kept]).numbers
    pairs = corpus.pair_keys(repeated)
    labelled = pairs * len(corpus.label_numbers) + corpus.labels[repeated]
    one_each = np.sort(np.unique(labelled, return_index=True)[1])
    return Findings(
        dataset,
        _groups(dataset, repeated, labelled),
        _groups(dataset, repeated[one_each], pairs[one_each]),
        shared,
        {
            split: [label for label, own in dataset.label_counts.items() if not own[split]]
            for split in SPLITS
            if dataset.sizes[split]
        },
    )


def _groups(dataset: Dataset, numbers: np.ndarray, keys: np.ndarray) -> Groups:
    """Of the `numbers` whose key another has too, in the order of each group's first."""
    _, first, which, counts = np.unique(keys, True, True, True)
    chosen = np.flatnonzero(counts[which] > 1)
    leaders = numbers[first[which[chosen]]]
    order = np.argsort(leaders, kind="stable")
    return Groups(dataset, numbers[chosen[order]], leaders[order])
