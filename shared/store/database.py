"""The one way into SQLite or PostgreSQL: connections, transactions and the clock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from recli.shared.errors import InputError, Unavailable
from recli.shared.site import Site, make_folder
from recli.shared.store import tables

T = TypeVar("T")

# What a driver raises when the server is gone, busy or full, rather than the statement wrong.
OUTAGES = (
    sa.exc.OperationalError,
    sa.exc.InterfaceError,
    sa.exc.InternalError,
    sa.exc.TimeoutError,
)

_STATE_LOCK = int.from_bytes(b"recli")
_POSTGRES_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "tcp_user_timeout": "15000",
}
# A frozen or cut-off worker must not keep its locks.
_POSTGRES_OPTIONS = "-c idle_in_transaction_session_timeout=15s"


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


def chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Pieces small enough for the parameters of one statement."""
    return (items[start : start + 5000] for start in range(0, len(items), 5000))


class Database:
    def __init__(self, site: Site, keep_connections: bool = True) -> None:
        """Job processes keep no connections, so that a cluster needs far fewer than its slots."""
        self.site = site
        self.url = _url(site)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine_options: dict[str, Any] = (
            {"pool_pre_ping": True, "pool_size": 4, "max_overflow": 0}
            if keep_connections
            else {"poolclass": sa.NullPool}
        )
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
            if not (isinstance(error, OUTAGES) or _is_not_a_database(error)):
                raise
            reason = " ".join(str(getattr(error, "orig", error)).partition("\n")[0].split())
            raise Unavailable(
                f"Cannot use the database {self}: {self.site.redact(reason)}\n"
                "Check RECLI_DATABASE_URL, and that the database is running and has disk space."
            ) from None

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self.read() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[sa.Connection]:
        """A transaction that runs alone among its kind. Every change of a job's state is one."""
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_STATE_LOCK)))
            yield connection


def _is_not_a_database(error: sa.exc.SQLAlchemyError) -> bool:
    name = getattr(getattr(error, "orig", None), "sqlite_errorname", "")
    return name in ("SQLITE_NOTADB", "SQLITE_CORRUPT")


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # `write` begins transactions itself
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = NORMAL")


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
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"The database URL cannot be read. {remedy}") from None
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database not in (None, "", ":memory:"):
        file = str(Path(url.database).absolute())  # the caller may change its folder later
        return url.set(drivername="sqlite", database=file, query={"timeout": "60", **url.query})
    if backend in ("postgresql", "postgres") and "@" not in (url.host or ""):
        options = f"{_POSTGRES_OPTIONS} {url.query.get('options', '')}".strip()
        query = {**_POSTGRES_DEFAULTS, **url.query, "options": options}
        return url.set(drivername="postgresql+psycopg", query=query)
    raise InputError(f"The database URL is not one of PostgreSQL or of a SQLite file. {remedy}")
