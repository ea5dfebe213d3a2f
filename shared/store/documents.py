"""Annotated documents in SQL, which is where workers read them."""

from collections.abc import Sequence

import sqlalchemy as sa

from recli.shared.datasets.annotated.document import Document
from recli.shared.datasets.annotated.excerpts import Excerpt
from recli.shared.datasets.corpus import SPLIT_OF
from recli.shared.datasets.example import SPLITS
from recli.shared.store.bulk import count_stored, save_in_order
from recli.shared.store.database import Database
from recli.shared.store.tables import document


def lacks_documents(connection: sa.Connection, corpus_hash: str, count: int) -> bool:
    return count_stored(connection, document.c.corpus_hash, corpus_hash) < count


def save_documents(database: Database, corpus_hash: str, excerpts: Sequence[Excerpt]) -> None:
    save_in_order(database, document.c.corpus_hash, corpus_hash, excerpts, Excerpt.stored)


def load_documents(
    database: Database, corpus_hash: str, fold: int | None
) -> dict[str, list[Document]]:
    """By their split in that fold."""
    found: dict[str, list[Document]] = {split: [] for split in SPLITS}
    own = sa.select(document).filter_by(corpus_hash=corpus_hash).order_by(document.c.position)
    with database.read() as connection:
        for row in connection.execute(own):
            if split := SPLIT_OF[int(row.places[(fold or 1) - 1])]:
                found[split].append(
                    Document.from_stored(row.document_id, row.text, row.annotations)
                )
    return found
