"""A dataset's examples, and apart from them a split that says where each belongs."""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from recli.shared.datasets.bad_rows import BadRows
from recli.shared.datasets.example import SPLITS, Example, Sentence
from recli.shared.datasets.identity import identity_of
from recli.shared.datasets.packed import Packed
from recli.shared.datasets.tokens import Tokens

TRAIN, DEV, TEST, NOWHERE = range(4)
SPLIT_OF = (*SPLITS, "")  # by place


@dataclass(frozen=True)
class Split:
    places: np.ndarray  # for each of a corpus's examples, TRAIN, DEV, TEST or NOWHERE
    notes: Sequence[str] = ()
    folds: Sequence[np.ndarray] = ()  # the places in each

    @property
    def sizes(self) -> Counter[str]:
        """With folds, those of the first."""
        counts = np.bincount(self.folds[0] if self.folds else self.places)
        return +Counter(dict(zip(SPLITS, counts.tolist(), strict=False)))


def _key(text: str) -> int:
    """The same in every process, because splits depend on it."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


class _Examples(Sequence[Example]):
    """Each is made when it is asked for."""

    def at(self, number: int) -> Example:
        raise NotImplementedError

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> list[Example]: ...
    def __getitem__(self, index: Any) -> Any:
        numbers = range(len(self))[index]
        return [*map(self.at, numbers)] if isinstance(numbers, range) else self.at(numbers)

    def __iter__(self) -> Iterator[Example]:
        return map(self.at, range(len(self)))


class Corpus(_Examples):
    """In the files' order, with the splits that the files give, if any."""

    def __init__(self) -> None:
        self.bad_rows = BadRows()
        self.problems: list[str] = []  # of whole files, so that no row can be skipped for them
        self.label_numbers: dict[str, int] = {}
        self.has_types, self.has_documents = True, False
        self._rows, self._label_names = Packed(), list[str]()
        self.others = Packed()  # in a table to predict, each row's other columns, as JSON
        self.other_columns: dict[str, None] = {}  # their names, in order
        self._labels, self._given = array("i"), array("b")
        self._sentences, self._texts, self._documents = array("q"), array("q"), array("q")
        self._key_columns = self._given, self._sentences, self._texts, self._documents

    def add(self, example: Example) -> None:
        sentence, document = example.sentence, example.document
        row = (example.id, example.where, sentence.text, *sentence.subject, *sentence.object)
        rare = (
            *sentence.types,
            *example.entities,
            document,
            example.status,
            sentence.tokens and (*sentence.tokens,),
        )
        self._rows.append(row + rare if any(rare) else row)
        self._labels.append(self._label_number(example.label))
        keys = self._keys(sentence.text, document, example.split)
        for column, key in zip(self._key_columns, keys, strict=True):
            column.append(key)
        self.has_types &= all(sentence.types)
        self.has_documents |= bool(document)

    def _label_number(self, label: str) -> int:
        if (number := self.label_numbers.get(label)) is None:
            number = self.label_numbers[label] = len(self._label_names)
            self._label_names.append(label)
        return number

    def _keys(self, text: str, document: str, split: str) -> tuple[int, ...]:
        """For `_key_columns`."""
        key = _key(identity_of(text) or text)
        return SPLIT_OF.index(split), key, hash(text), _key(f"\0{document}") if document else key

    def carry(self, others: str) -> None:
        """For the example that was added last."""
        self.others.append(others)
        self.other_columns |= dict.fromkeys(json.loads(others) if others else ())

    def __len__(self) -> int:
        return len(self._labels)

    def at(self, number: int, place: int | None = None) -> Example:
        example_id, where, text, a, b, c, d, *rare = self._rows[number]
        *strings, tokens = rare or ("", "", "", "", "", "", None)
        subject_type, object_type, subject_id, object_id, document, status = strings
        return Example(
            example_id,
            Sentence(text, (a, b), (c, d), (subject_type, object_type), tokens and Tokens(*tokens)),
            self._label_names[self._labels[number]],
            SPLIT_OF[self._given[number] if place is None else place],
            (subject_id, object_id),
            document,
            where,
            status=status,
        )

    @property
    def is_telling(self) -> np.ndarray:
        """Which examples count when it is asked whether there are enough for a score."""
        return np.ones(len(self), dtype=bool)

    def texts(self) -> Iterator[str]:
        """Each at least once."""
        return (example.sentence.text for example in self)

    def pair_keys(self, numbers: np.ndarray) -> np.ndarray:
        """From 0, and equal for those of the examples that have one sentence and one pair in it."""
        keys = (hash((self._sentences[n], self.at(n).sentence.pair_identity)) for n in numbers)
        return np.unique(np.fromiter(keys, np.int64, len(numbers)), return_inverse=True)[1]

    @property
    def labels(self) -> np.ndarray:
        """Each example's number in `label_numbers`."""
        return np.frombuffer(self._labels, np.int32)

    @property
    def sentence_keys(self) -> np.ndarray:
        """Equal for the examples of one sentence, near-copies included."""
        return np.frombuffer(self._sentences, np.int64)

    @property
    def document_keys(self) -> np.ndarray:
        return np.frombuffer(self._documents, np.int64)

    @property
    def given_split(self) -> Split:
        return Split(np.frombuffer(self._given, np.int8))

    def by_text(self) -> np.ndarray:
        """An order with the rows of a text side by side, so that one job parses it for all."""
        texts = np.frombuffer(self._texts, np.int64)
        _, first, which = np.unique(texts, return_index=True, return_inverse=True)
        return np.argsort(first[which], kind="stable")


class SplitExamples(_Examples):
    """Some of a corpus's examples, each with its place in a split."""

    def __init__(self, corpus: Corpus, split: Split, numbers: np.ndarray) -> None:
        self._corpus, self._places, self._numbers = corpus, split.places, numbers
        self._folds = split.folds

    def __len__(self) -> int:
        return len(self._numbers)

    def at(self, number: int) -> Example:
        own = self._numbers.item(number)
        example = self._corpus.at(own, self._places.item(own))
        if not self._folds:
            return example
        return replace(example, places="".join(str(fold.item(own)) for fold in self._folds))
