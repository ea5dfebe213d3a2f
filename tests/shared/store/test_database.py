import time
from dataclasses import replace

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.script import ScriptDirectory

from recli.shared.errors import InputError
from recli.shared.site import Site
from recli.shared.store import schema
from recli.shared.store.database import Database, clock
from recli.shared.store.query import read_only_query
from tests.support.grids import column, submit
from tests.support.processes import recli, start
from tests.support.servers import free_port

CELL = "cell_id grid dataset dataset_hash model graph features kg"
PROMISED = {
    "results": f"{CELL} metric seeds dev_mean test_mean test_std params",
    "runs": f"run_id {CELL} kind state seed params epochs dev_score test_score host device "
    "started_at finished_at",
    "epochs": "run_id epoch train_loss dev_score train_seconds",
    "metrics": "run_id split name label value",
    "predictions": "run_id split example_id gold predicted confidence",
    "examples": "dataset dataset_hash example_id split text subject object label",
    "jobs": "job_id grid run_id kind state attempts worker error started_at finished_at",
}


def test_the_migrations_give_the_declared_tables_and_the_promised_views(database):
    with database.write() as connection:
        config = schema.alembic_config(connection)
        command.check(config)
        assert sa.inspect(connection).has_table("studies")
    assert ScriptDirectory.from_config(config).get_current_head() == schema.REVISION
    for view, columns in PROMISED.items():
        assert set(read_only_query(database, f"SELECT * FROM {view}")[0]) >= set(columns.split())


def test_several_processes_can_create_the_schema_at_once(empty_database):
    for process in [start("db", "upgrade") for _ in range(3)]:
        assert process.communicate()[1].endswith(f"schema {schema.REVISION}.\n")
    assert recli("sql", "SELECT count(*) AS n FROM recli_identity").stdout.split()[-1] == "1"


@pytest.mark.parametrize(("found", "remedy"), [("0000", "db upgrade"), ("9999", "newer recli")])
def test_another_schema_is_refused(database, found, remedy):
    named = replace(database.site, database_url=database.url.render_as_string(False))
    with database.write() as connection:
        connection.exec_driver_sql(f"UPDATE recli_version SET version_num = '{found}'")
    with pytest.raises(schema.SchemaMismatch, match=remedy):
        schema.open_database(named)


def test_the_clock_counts_seconds_since_1970(database):
    before = time.time()
    with database.read() as connection:
        assert before - 0.01 <= connection.scalar(sa.select(clock())) <= time.time() + 0.01


def test_queries_cannot_write(database, tmp_path):
    submit(database)
    for statement in (
        "DELETE FROM recli_example",
        "WITH x AS (SELECT 1) DELETE FROM recli_example RETURNING 1",
        "COMMIT; DELETE FROM recli_example; COMMIT; SELECT 1",
        "DROP VIEW examples",
        f"VACUUM INTO '{tmp_path}/copy'",
    ):
        with pytest.raises(InputError):
            read_only_query(database, statement)
    assert column(database, "SELECT count(*) FROM examples WHERE text LIKE '%' OR ':a' = '?'") == [
        600
    ]
    assert not (tmp_path / "copy").exists()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ada:hunter22@127.0.0.1:{port}/x",
        "postgresql://ada@127.0.0.1:{port}/x?password=hunter22",
        "postgresql://ada:p@hunter22@127.0.0.1:{port}/x",
        "postgresql://ada:hunter22",
        "mysql://ada:hunter22@127.0.0.1/x",
        "sqlite:////no/such/folder/x.db",
        f"sqlite:///{__file__}",
    ],
)
def test_an_unusable_database_is_explained_without_its_password(monkeypatch, url):
    monkeypatch.setenv("RECLI_DATABASE_URL", url.format(port=free_port()))
    with pytest.raises(InputError, match="RECLI_DATABASE_URL") as caught:
        schema.open_database(Site.from_environment())
    assert "hunter22" not in str(caught.value)


def test_postgres_with_a_verified_certificate(postgres, monkeypatch):
    url = postgres.new_database().replace("127.0.0.1", "localhost")
    monkeypatch.setenv(
        "RECLI_DATABASE_URL", f"{url}?sslmode=verify-full&sslrootcert={postgres.certificate}"
    )
    database = schema.open_database(Site.from_environment())
    assert column(database, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == [True]


def test_an_older_database_keeps_its_rows_through_an_upgrade(empty_database, monkeypatch):
    database = Database(Site.from_environment())
    monkeypatch.setenv("RECLI_DATABASE_URL", database.url.render_as_string(False))
    with database.write() as connection:
        command.upgrade(schema.alembic_config(connection), "0002")
        connection.exec_driver_sql(
            "INSERT INTO recli_grid (id, name, key, dataset, dataset_hash, metric, spec, code, "
            "cancelled, submitted_at) VALUES (1, 'old', 'k', 'd', 'h', 'macro_f1', "
            """'{"dataset": "d", "set": {}, "benchmark": ""}', 'c', false, '2026-01-01 00:00:00')"""
        )
        connection.exec_driver_sql(
            "INSERT INTO recli_cell (id, grid_id, model, graph, features, kg, varied, seeds, "
            "test_mean) VALUES (1, 1, 'gnn', 'syn', 'bert', 'none', '{}', 1, 0.75)"
        )
    assert "db upgrade" in recli("results", status=2).stderr
    schema.upgrade(database)
    assert column(database, "SELECT test_mean FROM results") == [0.75]
    assert "0.750" in recli("results", "old").stdout
