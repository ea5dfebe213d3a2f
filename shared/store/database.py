"""The one way into SQLite or PostgreSQL: connections, transactions and the clock."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from recli.shared.errors import InputError, Unavailable
from recli.shared.site import Site, make_folder
from recli.shared.store import tables

# What a driver raises when the server is gone, busy or full, rather than the statement wrong.
OUTAGES = (
    sa.exc.OperationalError,
    sa.exc.InterfaceError,
    sa.exc.InternalError,
    sa.exc.TimeoutError,
)

STATE_LOCK, _STORING_LOCK, _TURNSTILE = map(int.from_bytes, (b"recli", b"reclis", b"reclit"))
_POSTGRES_DEFAULTS = {
    "client_encoding": "utf8",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "tcp_user_timeout": "15000",
}
# A frozen or cut-off worker must not keep its locks. It is set for each transaction, because a
# pooler refuses options at the start and gives each transaction another session.
RELEASE_WHEN_IDLE = "SET LOCAL idle_in_transaction_session_timeout = '15s'"
_NOT_ALLOWED, _NO_SCHEMA = "42501", "3F000"  # SQLSTATE


class clock(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, which is the only one that leases trust."""

    type = sa.Double()
    inherit_cache = True


@compiles(clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(clock, "postgresql")
def _postgres_clock(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def chunks[T](items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Pieces small enough for the parameters of one statement."""
    return (items[start : start + 5000] for start in range(0, len(items), 5000))


def insert_rows(connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    """Many rows with the same keys. PostgreSQL gets them as one value, and so plans only once."""
    if not rows:
        return
    if connection.dialect.name == "sqlite":
        connection.execute(sa.insert(table), rows)
        return
    names = ", ".join(map(connection.dialect.identifier_preparer.quote, rows[0]))
    unpacked = f"json_populate_recordset(NULL::{table.name}, %s::json)"
    statement = f"INSERT INTO {table.name} ({names}) SELECT {names} FROM {unpacked}"
    for part in chunks(rows):
        connection.exec_driver_sql(statement, (json.dumps(part, ensure_ascii=False),))


class Database:
    def __init__(self, site: Site, keep_connections: bool = True) -> None:
        """Job processes keep no connections, so that a cluster needs far fewer than its slots."""
        self.site = site
        self.url = _url(site)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine_options: dict[str, Any] = (
            {"pool_pre_ping": True, "pool_size": 2, "max_overflow": 2}
            if keep_connections
            else {"poolclass": sa.NullPool}
        )
        if not self.is_sqlite:  # a pooler's next session would lack a prepared statement
            self.engine_options["connect_args"] = {"prepare_threshold": None}
        self.engine = sa.create_engine(self.url, hide_parameters=True, **self.engine_options)
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)

    def __str__(self) -> str:
        if self.is_sqlite:
            return str(self.url.database)
        return self.site.redact(self.url.set(query={}).render_as_string())

    @cached_property
    def identity(self) -> str:
        with self.read() as connection:
            return connection.execute(sa.select(tables.identity.c.id)).scalar_one()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            cause = getattr(error, "orig", error)
            reason = " ".join(str(cause).partition("\n")[0].split())
            if getattr(cause, "sqlstate", None) in (_NOT_ALLOWED, _NO_SCHEMA):
                raise self._not_allowed(reason) from None
            if not (isinstance(error, OUTAGES) or _is_not_a_database(error)):
                raise
            raise Unavailable(
                f"Cannot use the database {self}: {self.site.redact(reason)}\n"
                "Check RECLI_DATABASE_URL, and that the database is running and has disk space."
            ) from None

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self.read() as connection, connection.begin():
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else RELEASE_WHEN_IDLE)
            yield connection

    @contextmanager
    def exclusive(self, first: bool = False) -> Iterator[sa.Connection]:
        """A transaction that runs alone among its kind. Every change of a job's state is one."""
        with self.write() as connection:
            self.lock_states(connection, first)
            yield connection

    def lock_states(self, connection: sa.Connection, first: bool = False) -> None:
        """Makes the rest of a write exclusive. No job's row may have been locked before.

        Claims go `first`, and the others line up behind a turnstile. Otherwise, slots whose jobs
        end together would all wait for the last to finish, and so end together for ever.
        """
        if not first:
            self._lock(connection, _TURNSTILE)
        self._lock(connection, STATE_LOCK)

    @contextmanager
    def storing(self) -> Iterator[sa.Connection]:
        """For adding or deleting examples and jobs. Submitters take turns; workers never wait."""
        with self.write() as connection:
            self._lock(connection, _STORING_LOCK)
            yield connection

    def _lock(self, connection: sa.Connection, number: int) -> None:
        if not self.is_sqlite:  # SQLite has only one writer
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(number)))

    def _not_allowed(self, reason: str) -> InputError:
        with self.engine.connect() as connection:
            role, schema, path = connection.exec_driver_sql(
                "SELECT quote_ident(current_user), quote_ident(current_schema()), "
                "current_setting('search_path')"
            ).one()
        if schema is None:
            schema = path.replace('"$user",', "").split(",")[0].strip()
            remedy = f"CREATE SCHEMA IF NOT EXISTS {schema};\n  "
        else:
            remedy = ""
        remedy += f"GRANT USAGE, CREATE ON SCHEMA {schema} TO {role};"
        if "schema" not in reason:  # another role has made the tables
            remedy += f"\n  GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {role};"
            remedy += f"\n  GRANT ALL ON ALL SEQUENCES IN SCHEMA {schema} TO {role};"
        return InputError(
            f"The role {role} may not use the database {self}: {reason}.\n"
            f"Have its owner run, in that database:\n  {remedy}"
        )


def _is_not_a_database(error: sa.exc.SQLAlchemyError) -> bool:
    name = getattr(getattr(error, "orig", None), "sqlite_errorname", "")
    return name in ("SQLITE_NOTADB", "SQLITE_CORRUPT")


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # `write` begins transactions itself
    connection.execute("PRAGMA foreign_keys = ON")
    if connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
        connection.execute("PRAGMA synchronous = NORMAL")  # safe only in that mode


def _url(site: Site) -> sa.URL:
    if site.database_url is None:
        path = make_folder(site.home, "RECLI_HOME") / "recli.db"
        return sa.URL.create("sqlite", database=str(path), query={"timeout": "60"})
    remedy = (
        "Write RECLI_DATABASE_URL as postgresql://USER:PASSWORD@HOST:5432/NAME, with @ in a "
        "password as %40, or as sqlite:////path/to/recli.db."
    )
    try:
        url = sa.make_url(site.database_url)
    except sa.exc.ArgumentError, ValueError:
        raise InputError(f"The database URL cannot be read. {remedy}") from None
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database not in (None, "", ":memory:"):
        file = str(Path(url.database).absolute())  # the caller may change its folder later
        return url.set(drivername="sqlite", database=file, query={"timeout": "60", **url.query})
    if backend in ("postgresql", "postgres") and "@" not in (url.host or ""):
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})
    raise InputError(f"The database URL is not one of PostgreSQL or of a SQLite file. {remedy}")
