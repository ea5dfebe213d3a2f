"""What a query may do to a server, and what a full disk looks like."""

import os
import subprocess
from pathlib import Path

import psycopg
import pytest

from recli.cli.views.progress import live_progress
from recli.orchestrator.queue import leases
from recli.orchestrator.queue.progress import read_progress
from tests.cases.support import GLOVE, printed, refusal
from tests.support.grids import announce, claim, submit
from tests.support.processes import recli, start
from tests.support.servers import Postgres, program


@pytest.fixture
def server(postgres, monkeypatch):
    monkeypatch.setenv("RECLI_DATABASE_URL", postgres.new_database())
    return postgres


@pytest.mark.parametrize(
    "statement",
    [
        "copy (select 1) to '{}'",
        "/* select */ COPY (select 1) TO PROGRAM 'touch {}'",
        "do $$ begin copy (select 1) to '{}'; end $$",
        "select lo_export(lo_from_bytea(0, 'x'), '{}')",
        "explain analyze select pg_catalog.\"lo_export\"/**/(1, '{}')",
        "select query_to_xml('select pg_reload_conf()', true, true, '{}')",
        'select U&"pg\\005freload_conf"()',
        "select (0).pg_terminate_backend",
        "select set_config('role', 'none', false)",
        "explain (analyze) create table t as select 1",
        "with gone as (delete from recli_example returning 1) select * from gone",
        "select 1; copy (select 1) to '{}'",
        "checkpoint",
        "select 1 --\r, pg_reload_conf()",
        "/* /* */ show */ copy (select 1) to '{}'",
    ],
)
def test_a_superusers_statement_is_refused_unless_it_only_reads(server, statement):
    target = server.folder / "written"
    assert "only reads" in refusal("sql", statement.format(target))
    assert not target.exists()


def test_what_only_reads_still_runs(empty_database):
    statements = [
        "-- copy\nselect 'lo_export(' as x, random() as \"copy\";",
        "with recursive n(i) as (select 1 union select i + 1 from n where i < 3) select * from n",
        "values (1)",
        "explain select * from results",
        "select * from json_each('{\"a\": 1}')",
    ]
    if "RECLI_DATABASE_URL" in os.environ:
        statements += ["show timezone", "explain (analyze, format json) (select $$'$$)"]
    else:
        statements += ["pragma table_info(results)"]
        assert "only reads" in refusal("sql", "pragma wal_checkpoint")
    assert all(printed("sql", f"\n{statement}") for statement in statements)


def test_composes_role_is_no_superuser_and_can_run_recli(monkeypatch):
    with Postgres() as own:
        url = own.new_database()
        with psycopg.connect(url, autocommit=True) as connection:
            # The image's superuser is postgres, and ours is recli, who must make way.
            connection.execute(f"CREATE ROLE postgres SUPERUSER LOGIN PASSWORD '{own.password}'")
        url = url.replace("//recli:", "//postgres:")
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("ALTER ROLE recli RENAME TO first")
        script = Path(__file__).parents[2] / "docker" / "postgres-roles.sql"
        psql = program("initdb", "postgresql").with_name("psql")
        variables = os.environ | {"POSTGRES_PASSWORD": own.password}
        subprocess.run(
            [psql, "-v", "ON_ERROR_STOP=1", "-f", script, url], env=variables, check=True
        )
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(url)
        url = url.replace("//postgres:", "//recli:").rpartition("/")[0] + "/recli"
        monkeypatch.setenv("RECLI_DATABASE_URL", url)
        query = "SELECT rolsuper FROM pg_roles, recli_identity WHERE rolname = current_user"
        assert printed("sql", query) == [{"rolsuper": False}]


def test_why_a_job_waits_is_shown_at_once_in_a_pipe(sqlite, capsys):
    grid = submit(sqlite)
    announce(sqlite, "w", queues=["parse", "train"])
    with live_progress() as show:
        show(read_progress(sqlite, grid.id))
        for number in range(2):
            error = f"Cannot write {number}.partial: No space left on device"
            leases.release(sqlite, claim(sqlite), leases.Ending.SETBACK, error)
            show(progress := read_progress(sqlite, grid.id))
    assert capsys.readouterr().err.count("No space left") == 1 and progress.seconds_left is None


def test_a_grid_on_a_full_disk_stops_and_says_so(tmp_path, monkeypatch):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount a small disk")
    monkeypatch.setenv("RECLI_HOME", str(disk / "home"))
    process = start("submit-grid", "--dataset", "demo", *GLOVE, "--seeds", 1, "--epochs", 2)
    try:
        assert any("jobs done" in line for line in process.stderr)
        with pytest.raises(OSError), (disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 16))
        assert "is full" in process.stderr.read() and process.wait() == 2
        (disk / "filler").unlink()
        assert "running" in recli("status").stdout
    finally:
        process.terminate()
        process.communicate()
        subprocess.run(["umount", "--lazy", disk], check=True)
