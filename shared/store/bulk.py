"""Long lists of rows under one hash, which are stored in order and deleted all together."""

from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from recli.shared.store.database import Database, insert_rows

_AT_ONCE = 2000


def count_stored(connection: sa.Connection, owner: sa.Column[str], key: str) -> int:
    """`owner` is the column of the hash."""
    last = sa.select(sa.func.max(owner.table.c.position)).where(owner == key)
    return connection.scalar(sa.select(sa.func.coalesce(last.scalar_subquery() + 1, 0))) or 0


def save_in_order[T](
    database: Database,
    owner: sa.Column[str],
    key: str,
    items: Sequence[T],
    row_of: Callable[[T], dict[str, Any]],
) -> None:
    """In short transactions, which hold up no worker. It goes on from where one was stopped."""
    with database.read() as connection:
        start = count_stored(connection, owner, key)
    while start < len(items):
        some = enumerate(items[start : start + _AT_ONCE], start)
        rows = [{owner.name: key, "position": position} | row_of(item) for position, item in some]
        with database.storing() as connection:
            if (stored := count_stored(connection, owner, key)) == start:  # or another was quicker
                insert_rows(connection, owner.table, rows)
                stored += len(rows)
        start = stored
