"""A corpus whose examples are all the pairs of its documents' entities."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from recli.shared.datasets.annotated.account import RELATIONS, Account, Fate
from recli.shared.datasets.annotated.document import NO_RELATION, Document, Entity, Relation
from recli.shared.datasets.annotated.passages import (
    PAST_A_LIMIT,
    Passage,
    by_sentence,
    passages_of,
)
from recli.shared.datasets.annotated.sentences import sentences_of
from recli.shared.datasets.corpus import SPLIT_OF, Corpus
from recli.shared.datasets.example import (
    FURTHER_LABEL,
    MAX_SENTENCE_CHARACTERS,
    OUT_OF_REACH,
    Example,
    Span,
)
from recli.shared.datasets.records import MAX_ROWS
from recli.shared.errors import InputError

_UNREACHED = -1  # among a pair's labels, which are otherwise numbered from 0


class AnnotatedCorpus(Corpus):
    """A passage's text is kept once, however many pairs it has."""

    def __init__(self, account: Account, window: int) -> None:
        super().__init__()
        self.account, self.window, self.has_documents = account, window, True
        self.documents: list[Document] = []
        self.sentences: list[list[Span]] = []  # of each document
        self.passages: list[tuple[int, Passage]] = []  # each with its document's number
        self._pairs = array("i")  # for each example: its passage, subject, object and label's turn

    def add_document(self, document: Document) -> None:
        self.documents.append(document)
        self.sentences.append(sentences := sentences_of(document))
        gold: dict[tuple[Entity, Entity], list[Relation]] = defaultdict(list)
        for relation in document.relations:
            gold[relation.subject, relation.object].append(relation)
        entities = by_sentence(sentences, document.entities)
        for passage in passages_of(document.text, sentences, entities, self.window):
            rows = []
            for a, b in passage.pairs():
                found = gold.pop((passage.entities[a], passage.entities[b]), ())
                labels = [relation.label for relation in found] or [NO_RELATION]
                rows += [(a, b, turn, label) for turn, label in enumerate(labels)]
                self.account.add(RELATIONS, Fate.USED, "", sum(not r.is_mirror for r in found))
            self._add_passage(passage, rows)
        sentence_of = {entity: n for n, own in enumerate(entities) for entity in own}
        for pair, relations in gold.items():
            first, last = sorted(map(sentence_of.__getitem__, pair))
            reason = f"its sentence has {PAST_A_LIMIT}"
            if pair[0] == pair[1] or last - first >= self.window:
                reason = "within one span" if pair[0] == pair[1] else self._too_far
            count = sum(not relation.is_mirror for relation in relations)
            self.account.add(RELATIONS, Fate.OUT_OF_REACH, reason, count)
            rows = [(0, 1, _UNREACHED - turn, own.label) for turn, own in enumerate(relations)]
            span = sentences[first][0], sentences[last][1]
            self._add_passage(_covering(document.text, span, pair), rows)

    @property
    def _too_far(self) -> str:
        reach = "sentences" if self.window == 1 else f"more than {self.window} sentences"
        return f"across {reach}; see --window"

    def _add_passage(self, passage: Passage, rows: Sequence[tuple[int, int, int, str]]) -> None:
        if len(self) + len(rows) > MAX_ROWS:
            raise InputError(
                f"The corpus has more than the limit of {MAX_ROWS:,} pairs of entities. "
                "Use a part of it, or a smaller --window."
            )
        number, document = len(self.passages), self.documents[-1]
        self.passages.append((len(self.documents) - 1, passage))
        self._pairs.extend(value for *pair, _ in rows for value in (number, *pair))
        self._labels.extend(self._label_number(row[-1]) for row in rows)
        keys = self._keys(passage.text, document.id, document.split)
        for column, key in zip(self._key_columns, keys, strict=True):
            column.extend(repeat(key, len(rows)))

    def at(self, number: int, place: int | None = None) -> Example:
        own, a, b, turn = self._pairs[4 * number : 4 * number + 4]
        document, passage = self.documents[self.passages[own][0]], self.passages[own][1]
        subject, object = passage.entities[a], passage.entities[b]
        status = OUT_OF_REACH if turn < 0 else FURTHER_LABEL * (turn > 0)
        turn = _UNREACHED - turn if turn < 0 else turn
        name = f"{document.id}:{subject.start}-{subject.end}:{object.start}-{object.end}"
        return Example(
            name + f":{turn + 1}" * (turn > 0),
            passage.sentence(a, b),
            self._label_names[self._labels[number]],
            SPLIT_OF[self._given[number] if place is None else place],
            (subject.id, object.id),
            document.id,
            document.where,
            status=status,
        )

    @property
    def passage_numbers(self) -> np.ndarray:
        return self._columns[0]

    @property
    def is_reached(self) -> np.ndarray:
        return self._columns[3] >= 0

    @property
    def is_telling(self) -> np.ndarray:
        return self.labels != self.label_numbers.get(NO_RELATION)

    def texts(self) -> Iterator[str]:
        return (passage.text for _, passage in self.passages)

    def pair_keys(self, numbers: np.ndarray) -> np.ndarray:
        places = self._of_both([hash(at) for _, own in self.passages for at in own.places])
        keys = np.vstack([self.sentence_keys, places])
        return np.unique(keys[:, numbers], axis=1, return_inverse=True)[1]

    def type_pairs(self) -> np.ndarray:
        """A number for each example, equal where the subjects' types are and the objects' are."""
        names = [entity.type for _, own in self.passages for entity in own.entities]
        subjects, objects = self._of_both(np.unique(names, return_inverse=True)[1])
        return subjects * len(names) + objects

    def _of_both(self, values: Sequence[int] | np.ndarray) -> np.ndarray:
        """Given one for each entity of each passage, a row for subjects and a row for objects."""
        sizes = np.array([len(passage.entities) for _, passage in self.passages], np.int64)
        firsts, pairs = np.cumsum(sizes) - sizes, self._columns[1:3]
        at = firsts[self.passage_numbers] + pairs
        return np.asarray(values, np.int64)[at]

    @property
    def _columns(self) -> np.ndarray:
        return np.frombuffer(self._pairs, np.int32).reshape(-1, 4).T


def _covering(text: str, span: Span, pair: tuple[Entity, Entity]) -> Passage:
    """For a pair that no model reads. Of a very long passage it keeps the two mentions."""
    if span[1] - span[0] <= MAX_SENTENCE_CHARACTERS:
        return Passage.of(text, span, pair)
    subject, object = (Passage.of(text, own.span, ()).text for own in pair)
    short = f"{subject} … {object}"
    places = (0, len(subject)), (len(short) - len(object), len(short))
    return Passage(span, short, pair, places)
