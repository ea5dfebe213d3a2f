"""Databases as they are found on clusters: pooled, shared, restricted, or on a network's disk."""

import re
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import psycopg
import pytest
import sqlalchemy as sa

from recli.orchestrator.planning import storing
from recli.orchestrator.queue.deletion import delete_grid
from recli.orchestrator.queue.studies import update_studies
from recli.shared.errors import InputError
from recli.shared.site import Site
from recli.shared.store import bulk
from recli.shared.store.query import read_only_query
from recli.shared.store.schema import open_database, optuna_storage
from tests.support.grids import column, plan, submit
from tests.support.processes import run
from tests.support.servers import PgBouncer
from tests.support.stages import results_of

TINY = {"hidden": 8, "epochs": 2}


def opened(url):
    return open_database(Site.from_environment(database_url=url))


def execute(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        return [connection.execute(statement) for statement in statements][-1]


def refusal(url, monkeypatch):
    monkeypatch.setenv("RECLI_DATABASE_URL", url)
    return run("db", "upgrade", status=2).stderr


@pytest.mark.skipif(not PgBouncer.program(), reason="needs pgbouncer")
def test_a_search_runs_behind_pgbouncer_in_transaction_pooling(postgres):
    with PgBouncer(postgres) as pooler:
        database = opened(pooler.through(postgres.new_database()))
        assert results_of(database, trials=3, seeds=2, set=TINY)[0]["seeds"] == 2
        update_studies(database)
        assert column(database, "SELECT state FROM trials") == ["COMPLETE"] * 3
        timeout = sa.text("SHOW idle_in_transaction_session_timeout")
        with database.exclusive() as ours, optuna_storage(database).engine.begin() as optunas:
            assert ours.scalar(timeout) == optunas.scalar(timeout) == "15s"
        assert column(database, timeout.text) == ["0"]  # for the session's next client
        with pytest.raises(InputError, match="multiple commands"):
            read_only_query(database, "SHOW port; COMMIT; DELETE FROM recli_epoch")
        database.engine.dispose()


def test_a_role_that_may_not_create_tables_is_told_the_grant(postgres, monkeypatch):
    owners = postgres.new_database()
    for role in ("Ada", "Bob"):  # the second finds the tables of the first
        execute(owners, f"CREATE ROLE \"{role}\" LOGIN PASSWORD 'hunter22'")
        url = owners.replace(f"recli:{postgres.password}", f"{role}:hunter22")
        message = refusal(url, monkeypatch)
        assert f'GRANT USAGE, CREATE ON SCHEMA public TO "{role}";' in message
        execute(owners, *re.findall("GRANT .*;", message))
        assert "hunter22" not in message and submit(opened(url), name=role).name == role


def test_pgoptions_chooses_the_schema_and_so_avoids_another_alembic(postgres, monkeypatch):
    url = postgres.new_database()
    execute(url, "CREATE TABLE alembic_version (version_num text)")
    assert "PGOPTIONS=-csearch_path=recli" in refusal(url, monkeypatch)
    monkeypatch.setenv("PGOPTIONS", "-csearch_path=s")
    execute(url, *re.findall("(?:CREATE SCHEMA|GRANT) .*;", refusal(url, monkeypatch)))
    submit(opened(url))
    public = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'"
    assert execute(url, public).fetchall() == [("alembic_version",)]
    assert execute(url, "SELECT * FROM public.alembic_version").fetchall() == []


def test_a_database_that_is_not_utf8_is_refused_with_the_remedy(postgres, monkeypatch):
    message = refusal(postgres.new_database("ENCODING SQL_ASCII TEMPLATE template0"), monkeypatch)
    assert "SQL_ASCII" in message
    execute(postgres.url("postgres"), *re.findall("CREATE DATABASE .*;", message))
    assert submit(opened(postgres.url("recli"))).id == 1


def test_examples_and_jobs_are_written_outside_the_state_lock(postgres):
    database, unlocked = opened(postgres.new_database()), set()
    lock_states = database.lock_states

    def note_and_lock(*arguments):
        for table in ("example", "job", "need"):  # as another session sees them
            unlocked.add((table, *column(database, f"SELECT count(*) FROM recli_{table}")))
        lock_states(*arguments)

    database.lock_states = note_and_lock
    submit(database)
    assert all(
        (n, *column(database, f"SELECT count(*) FROM recli_{n}")) in unlocked for n, _ in unlocked
    )
    assert ("example", 600) in unlocked


@pytest.mark.parametrize("step", ["save_examples", "_insert_jobs"])
def test_a_submission_outlasts_a_deletion_that_sweeps_its_rows_away(database, monkeypatch, step):
    others, original, calls = [submit(database, split_seed=1)], getattr(storing, step), []
    monkeypatch.setattr(bulk, "_AT_ONCE", 250)
    monkeypatch.setattr(storing, "_JOBS_AT_ONCE", 2)
    begin = database.storing

    def counted(*arguments):
        calls.append(original(*arguments))

    def delete_first():
        if calls and others:
            delete_grid(database, others.pop())
        return begin()

    monkeypatch.setattr(storing, step, counted)
    monkeypatch.setattr(database, "storing", delete_first)
    storing.save_grid(database, planned := plan())
    assert not others and column(database, "SELECT count(*) FROM examples") == [600]
    needs = sum(len(job.outline().needs) for job in planned.jobs)
    assert column(database, "SELECT count(*) FROM recli_need") == [needs]


def test_sqlite_on_a_networks_disk_keeps_no_write_ahead_log(site, monkeypatch):
    def mode():
        with closing(sqlite3.connect(site.home / "recli.db")) as connection:
            return connection.execute("PRAGMA journal_mode").fetchone()[0]

    open_database(site).engine.dispose()
    assert mode() == "wal"
    mounts = [("/", "ext4"), (str(site.home.parent), "autofs"), (str(site.home.parent), "nfs4")]
    found = [SimpleNamespace(mountpoint=place, fstype=kind) for place, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda _: found)
    database = open_database(site)
    assert results_of(database, trials=2, set=TINY)[0]["seeds"] == 1 and mode() == "delete"
    with database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # full
