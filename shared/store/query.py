"""A user's SQL, which is refused unless it only reads."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

from shared.errors import InputError
from shared.store.database import Database

VIEWS = ("results", "runs", "epochs", "metrics", "predictions", "examples", "jobs")

Table = tuple[list[str], Sequence[Sequence[Any]]]

_QUERY_STARTS = ("select", "with", "values", "table", "(")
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
    query, names = _query_in(statement)
    with database.read() as connection:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        connection.exec_driver_sql("SET LOCAL standard_conforming_strings = on")
        cursor: Any = connection.connection.cursor()
        volatile = "SELECT proname FROM pg_proc WHERE provolatile = 'v' AND proname = ANY(%s)"
        if found := cursor.execute(volatile, [sorted(names - {*_HARMLESS})]).fetchone():
            raise _refusal(f"The function {found[0]} may do more than read.")
        # Only one statement can be prepared, so "COMMIT; DELETE …" cannot leave the transaction.
        if query:  # the server takes nothing but a query here, and does not run it yet
            cursor.execute(f"DECLARE only_a_query NO SCROLL CURSOR FOR\n{query}", prepare=True)
        return _fetch(cursor.execute(statement, prepare=True))


def _query_in(statement: str) -> tuple[str, set[str]]:
    """What must be a query, which for SHOW is nothing; and the names that may be functions'."""
    from sqlglot.dialects.postgres import Postgres
    from sqlglot.errors import TokenError

    class Tokenizer(Postgres.Tokenizer):
        COMMANDS: ClassVar[set[Any]] = set()  # or all that follows EXPLAIN would be one token

    try:
        tokens = Tokenizer(dialect="postgres").tokenize(statement)
    except TokenError:
        raise _refusal("The query has a quote or a comment that is not closed.") from None
    words = [statement[token.start : token.end + 1].lower() for token in tokens]
    names = set()
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if before == "&" and word.startswith('"'):
            raise _refusal('A name with Unicode escapes, as U&"…", cannot be checked.')
        if before == "." or after == "(":  # x.f calls f(x)
            names.add(word.strip('"'))
    if words[:1] == ["show"]:
        return "", names
    first = 0
    if words[:1] == ["explain"]:
        has_options = words[1:2] == ["("] and ")" in words and words[2] not in _QUERY_STARTS
        first = words.index(")") + 1 if has_options else 1
        while words[first : first + 1] in (["analyze"], ["analyse"], ["verbose"]):
            first += 1
    if first >= len(words) or words[first] not in _QUERY_STARTS:
        raise _refusal(f"{' '.join(words[: first + 1]).upper() or 'That'} is not a query.")
    return statement[tokens[first].start :], names


def _fetch(cursor: Any) -> Table:
    if cursor.description is None:
        raise _refusal("That statement returns no rows.")
    return [column[0] for column in cursor.description], cursor.fetchall()
