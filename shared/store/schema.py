"""Creating, checking and upgrading the schema."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from recli.shared.errors import InputError
from recli.shared.site import Site
from recli.shared.store.database import RELEASE_WHEN_IDLE, Database
from recli.shared.store.journal import choose_journal

if TYPE_CHECKING:
    from alembic.config import Config
    from optuna.storages import RDBStorage

# The newest migration, written out so that a command can check it without loading Alembic.
REVISION = "0007"
VERSION_TABLE = "recli_version"  # Optuna uses Alembic's default name


class SchemaMismatch(InputError):
    pass


def open_database(site: Site) -> Database:
    """Created if it is empty. An older one is upgraded only if it is the one in RECLI_HOME.

    Any other may have workers of the older version, which an upgrade would stop.
    """
    database = Database(site)
    with database.read() as connection:
        found = _revision(connection)
    if found is None or (site.database_url is None and found < REVISION):
        upgrade(database)
    else:
        _compare(found)
        if database.is_sqlite:  # its folder may have moved to another disk
            choose_journal(database, is_new=False)
    return database


def existing_database(site: Site) -> Database | None:
    """The database if this version of recli has set it up. Nothing is created."""
    if site.database_url is None and not site.home.is_dir():
        return None
    database = Database(site)
    if database.is_sqlite and not Path(str(database.url.database)).exists():
        return None
    with database.read() as connection:
        return database if _revision(connection) == REVISION else None


def check_schema(connection: sa.Connection) -> None:
    _compare(connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar_one())


def upgrade(database: Database) -> str | None:
    """Bring the schema up to date, and return the revision that it had."""
    from alembic import command, util

    with _sqlite_lock(database):
        with database.read() as connection:
            if is_new := _revision(connection) is None:
                _check_is_usable(database, connection)
        if database.is_sqlite:
            choose_journal(database, is_new)
            # Optuna has a connection of its own, which our write transaction would block.
            optuna_storage(database, create=True).engine.dispose()
        with database.exclusive() as connection:
            if not database.is_sqlite:
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                optuna_storage(database, create=True).engine.dispose()
            found = _revision(connection)
            if found is not None and found > REVISION:
                _compare(found)
            try:
                command.upgrade(alembic_config(connection), "head")
            except util.CommandError:
                raise SchemaMismatch(
                    f"No release had schema {found}. Use a new database."
                ) from None
    return found


def alembic_config(connection: sa.Connection) -> Config:
    from alembic.config import Config

    from recli import migrations

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", migrations.__path__[0].replace("%", "%%"))
    return config


def optuna_storage(database: Database, create: bool = False) -> RDBStorage:
    import optuna

    storage = optuna.storages.RDBStorage(
        database.url.render_as_string(hide_password=False),
        engine_kwargs=dict(database.engine_options),
        skip_table_creation=not create,
        skip_compatibility_check=not create,
    )
    if not database.is_sqlite:
        sa.event.listen(storage.engine, "begin", lambda own: own.exec_driver_sql(RELEASE_WHEN_IDLE))
    return storage


def _check_is_usable(database: Database, connection: sa.Connection) -> None:
    """Of a database that has none of recli's tables, before any is made."""
    names = sa.inspect(connection).get_table_names()
    if "alembic_version" in names and not {"studies", "version_info"} <= {*names}:
        own_schema = ", or a schema: CREATE SCHEMA recli, and set PGOPTIONS=-csearch_path=recli"
        raise InputError(
            f"{database} has another application's table alembic_version, and Optuna needs that "
            f"name. Give recli a database of its own{own_schema * (not database.is_sqlite)}."
        )
    if not database.is_sqlite:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise InputError(
                f"{database} has the encoding {encoding}, which cannot hold every text rightly. "
                "Make another, and name it in RECLI_DATABASE_URL:\n"
                "  CREATE DATABASE recli ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0;"
            )


def _sqlite_lock(database: Database) -> AbstractContextManager[Any]:
    from filelock import FileLock

    if not database.is_sqlite:
        return nullcontext()
    with database.read():  # a path that cannot be opened gets the database's own message
        return FileLock(f"{database.url.database}.lock")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()


def _compare(found: str) -> None:
    if found != REVISION:
        remedy = "Run `recli db upgrade`." if found < REVISION else "Install a newer recli."
        raise SchemaMismatch(
            f"The database has schema {found}, and this recli needs {REVISION}. {remedy}"
        )
