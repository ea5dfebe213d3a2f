"""Which of a corpus's pairs a model is asked about, and what then counts as its answers."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from recli.shared.datasets.annotated.document import NO_RELATION
from recli.shared.datasets.example import FURTHER_LABEL, OUT_OF_REACH

Types = tuple[str, str]  # of a subject and an object


class Question(NamedTuple):
    label: str
    status: str
    types: Types


def joined_types(train: Iterable[Question], negative: str | None) -> set[Types]:
    return {own.types for own in train if own.label != negative and own.status != OUT_OF_REACH}


def is_joined(types: Types, joined: Collection[Types] | None) -> bool:
    """An entity without a type may be of any."""
    return joined is None or types in joined or not all(types)


class Answers:
    """A pair with several labels has a row for each, and one answer among them all."""

    def __init__(
        self, rows: Iterable[Question], joined: Collection[Types] | None, negative: str | None
    ) -> None:
        self.negative = negative or NO_RELATION
        self.is_asked: list[bool] = []
        self._shared: dict[int, dict[str, int]] = {}  # for each row of such a pair, all by label
        before = ""
        for number, (label, status, types) in enumerate(rows):
            self.is_asked.append(status != OUT_OF_REACH and is_joined(types, joined))
            if status == FURTHER_LABEL and number:
                pair = self._shared.setdefault(number - 1, {before: number - 1})
                self._shared[number] = pair
                pair.setdefault(label, number)
            before = label

    def counts(self, number: int, label: str) -> bool:
        """Whether the model's `label` stands in that row. If not, the row has the negative one."""
        pair = self._shared.get(number)
        return self.is_asked[number] and (not pair or pair.get(label, min(pair.values())) == number)
