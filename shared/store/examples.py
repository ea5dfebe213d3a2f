"""Datasets in SQL, which is where workers read them: they do not see the submitter's disk."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from recli.shared.datasets.annotated.answers import Question
from recli.shared.datasets.example import SPLITS, Example, Sentence
from recli.shared.datasets.tokens import Tokens
from recli.shared.store.bulk import count_stored, save_in_order
from recli.shared.store.database import Database
from recli.shared.store.tables import example


def lacks_examples(connection: sa.Connection, dataset_hash: str, count: int) -> bool:
    return count_stored(connection, example.c.dataset_hash, dataset_hash) < count


def save_examples(database: Database, dataset_hash: str, examples: Sequence[Example]) -> None:
    save_in_order(database, example.c.dataset_hash, dataset_hash, examples, _row)


def _row(item: Example) -> dict[str, object]:
    return {
        "example_id": item.id,
        "split": "test" if item.places else item.split,
        "label": item.label,
        "text": item.sentence.text,
        "subject": item.sentence.mentions[0],
        "object": item.sentence.mentions[1],
        "subject_start": item.sentence.subject[0],
        "object_start": item.sentence.object[0],
        "subject_type": item.sentence.types[0] or None,
        "object_type": item.sentence.types[1] or None,
        "subject_id": item.entities[0] or None,
        "object_id": item.entities[1] or None,
        "tokens": item.sentence.tokens,
        "fold": item.places.index(str(SPLITS.index("test"))) + 1 if item.places else None,
        "places": item.places or None,
        "pair_status": item.status or None,
    }


def load_sentences(
    connection: sa.Connection, dataset_hash: str, start: int, stop: int
) -> list[Sentence]:
    rows = connection.execute(
        sa.select(example)
        .where(example.c.dataset_hash == dataset_hash, example.c.position.between(start, stop - 1))
        .order_by(example.c.position)
    )
    return [
        Sentence(
            row.text,
            (row.subject_start, row.subject_start + len(row.subject)),
            (row.object_start, row.object_start + len(row.object)),
            (row.subject_type or "", row.object_type or ""),
            row.tokens and Tokens(*row.tokens),
        )
        for row in rows
    ]


class LabelledPair(NamedTuple):
    """An example without its sentence."""

    position: int
    example_id: str
    split: str
    label: str
    subject: str
    object: str
    subject_id: str | None
    object_id: str | None
    subject_type: str | None
    object_type: str | None
    pair_status: str | None

    @property
    def question(self) -> Question:
        types = self.subject_type or "", self.object_type or ""
        return Question(self.label, self.pair_status or "", types)


def load_labels(database: Database, dataset_hash: str, fold: int = 1) -> list[LabelledPair]:
    """A dataset with folds has the splits of that one. What it leaves out has an empty split."""
    names = {str(place): split for place, split in enumerate(SPLITS)}
    in_fold = sa.case(names, value=sa.func.substr(example.c.places, fold, 1), else_="")
    split = sa.case((example.c.places.is_(None), example.c.split), else_=in_fold)
    columns = (split if name == "split" else example.c[name] for name in LabelledPair._fields)
    own = sa.select(*columns).where(example.c.dataset_hash == dataset_hash)
    with database.read() as connection:
        return list(map(LabelledPair._make, connection.execute(own.order_by(example.c.position))))
