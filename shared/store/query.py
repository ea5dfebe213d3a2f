"""A user's SQL, run so that it cannot change anything."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from shared.errors import InputError
from shared.store.database import Database

VIEWS = ("results", "runs", "epochs", "metrics", "predictions", "examples", "jobs")

Table = tuple[list[str], Sequence[Sequence[Any]]]


def read_only_query(database: Database, statement: str) -> Table:
    """The column names and the rows of one statement."""
    run = _on_sqlite if database.is_sqlite else _on_postgres
    try:
        return run(database, statement)
    except database.engine.dialect.loaded_dbapi.Error as error:
        raise InputError(
            f"The query failed: {str(error).strip()}\n`recli sql` runs one read-only statement. "
            f"The views are {', '.join(VIEWS)}."
        ) from error


def _on_sqlite(database: Database, statement: str) -> Table:
    uri = Path(str(database.url.database)).absolute().as_uri()
    with closing(sqlite3.connect(f"{uri}?mode=ro", uri=True, timeout=60)) as connection:
        # ATTACH and VACUUM INTO would create files, even from a read-only connection.
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        return _fetch(connection.execute(statement))


def _on_postgres(database: Database, statement: str) -> Table:
    with database.read() as connection:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        cursor: Any = connection.connection.cursor()
        # Only one statement can be prepared, so "COMMIT; DELETE …" cannot leave the transaction.
        return _fetch(cursor.execute(statement, prepare=True))


def _fetch(cursor: Any) -> Table:
    if cursor.description is None:
        raise InputError("That statement returns no rows. `recli sql` only reads: use SELECT.")
    return [column[0] for column in cursor.description], cursor.fetchall()
