"""Datasets in SQL, which is where workers read them: they do not see the submitter's disk."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import sqlalchemy as sa

from recli.shared.datasets.example import Example, Sentence
from recli.shared.datasets.tokens import Tokens
from recli.shared.store.database import Database
from recli.shared.store.tables import example


def save_examples(
    connection: sa.Connection, dataset_hash: str, examples: Sequence[Example]
) -> None:
    stored = sa.select(sa.exists().where(example.c.dataset_hash == dataset_hash))
    if not examples or connection.scalar(stored):
        return
    rows = (
        {
            "dataset_hash": dataset_hash,
            "position": position,
            "example_id": item.id,
            "split": item.split,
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
        }
        for position, item in enumerate(examples)
    )
    while some := list(islice(rows, 5000)):
        connection.execute(sa.insert(example), some)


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


def load_labels(database: Database, dataset_hash: str) -> list[LabelledPair]:
    columns = sa.select(*(example.c[name] for name in LabelledPair._fields))
    with database.read() as connection:
        rows = connection.execute(columns.filter_by(dataset_hash=dataset_hash).order_by("position"))
        return list(map(LabelledPair._make, rows))
