"""A user's SQL, which is refused unless it only reads."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from recli.shared.errors import InputError
from recli.shared.store.database import Database

VIEWS = ("grids", "results", "runs", "epochs", "metrics", "predictions", "examples", "jobs")

Table = tuple[list[str], Sequence[Sequence[Any]]]

_GAP = r"(?:\s|--[^\r\n]*+|/\*(?:(?!/\*|\*/).)*+\*/)*+"
_SHOW = re.compile(rf"{_GAP}show\s", re.IGNORECASE | re.DOTALL)
_EXPLAIN = re.compile(
    rf"^{_GAP}explain\b{_GAP}"
    r"(?:\((?!\s*(?:select|table)\b)[\w\s,]*\)|(?:(?:analy[sz]e|verbose)\s+)*)",
    re.IGNORECASE | re.DOTALL,
)
_SQLITE_READS = (
    *(sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ),
    *(sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE),
)
_SCHEMA_PRAGMAS = ("table_info", "table_xinfo", "table_list", "index_list", "index_info")
# PostgreSQL marks as volatile each function that may have an effect. These have none.
_HARMLESS = (
    *("random", "random_normal", "clock_timestamp", "timeofday", "gen_random_uuid", "pg_sleep"),
    *("pg_database_size", "pg_relation_size", "pg_table_size", "pg_total_relation_size"),
    *("pg_indexes_size", "pg_is_in_recovery", "pg_blocking_pids", "system", "bernoulli"),
)


def read_only_query(database: Database, statement: str) -> Table:
    """The column names and the rows of one statement."""
    run = _on_sqlite if database.is_sqlite else _on_postgres
    try:
        return run(database, statement)
    except database.engine.dialect.loaded_dbapi.Error as error:
        raise _refusal(f"The query failed: {str(error).strip()}") from error


def _refusal(reason: str) -> InputError:
    return InputError(
        f"{reason}\n`recli sql` runs one statement that only reads: write a SELECT. "
        f"The views are {', '.join(VIEWS)}."
    )


def _on_sqlite(database: Database, statement: str) -> Table:
    def authorise(action: int, name: str | None, *_: str | None) -> int:
        # The first use of a table-valued function, such as json_each, asks to update the schema.
        is_allowed = action in _SQLITE_READS or (action, (name or "").lower()) in (
            (sqlite3.SQLITE_UPDATE, "sqlite_master"),
            *((sqlite3.SQLITE_PRAGMA, pragma) for pragma in _SCHEMA_PRAGMAS),
        )
        return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY

    uri = Path(str(database.url.database)).absolute().as_uri()
    with closing(sqlite3.connect(f"{uri}?mode=ro", uri=True, timeout=60)) as connection:
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # VACUUM INTO would create a file
        connection.set_authorizer(authorise)
        return _fetch(connection.execute(statement))


def _on_postgres(database: Database, statement: str) -> Table:
    """A read-only transaction is not enough: a superuser's can write files and end sessions."""
    with database.read() as connection:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        cursor: Any = connection.connection.cursor()
        if not _SHOW.match(statement):
            _check_query(cursor, _EXPLAIN.sub("", statement), database)
        return _fetch(_execute_one(cursor, statement))


def _execute_one(cursor: Any, statement: str) -> Any:
    """A pipeline takes one statement at a time, so "COMMIT; DELETE …" is refused."""
    with cursor.connection.pipeline():
        cursor.execute(statement)
    return cursor


def _check_query(cursor: Any, query: str, database: Database) -> None:
    """The server's own parser decides. It takes only a query for a cursor, and does not run it.

    Volatile functions' names are spoilt first. In a string or a comment that does no harm.
    """
    declare = "DECLARE {} NO SCROLL CURSOR FOR\n{}".format
    _execute_one(cursor, declare("as_written", query))
    volatile = cursor.execute("SELECT proname FROM pg_proc WHERE provolatile = 'v'").fetchall()
    names = "|".join(re.escape(name) for (name,) in volatile if name not in _HARMLESS)
    # A name with Unicode escapes, as U&"…", could be any of them.
    suspects = re.compile(rf'(?<![a-z_])({names})(?![\w$])|u&"', re.IGNORECASE)
    if found := suspects.search(query):
        try:
            _execute_one(cursor, declare("spoilt", suspects.sub(r"\g<0>_x_", query)))
        except database.engine.dialect.loaded_dbapi.Error:
            raise _refusal(f"The function {found[0]} may do more than read.") from None


def _fetch(cursor: Any) -> Table:
    if cursor.description is None:
        raise _refusal("That statement returns no rows.")
    return [column[0] for column in cursor.description], cursor.fetchall()
