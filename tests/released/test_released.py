"""What a released version stored still opens, and gives what it gave. `make.py` wrote it."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command

from recli.orchestrator.queue.lookup import find_job
from recli.shared.site import Site
from recli.shared.store import schema
from recli.shared.store.database import Database
from tests.support.processes import run

RELEASE = Path(__file__).with_name("a9d9bf9")
EXPECTED = json.loads(gzip.decompress((RELEASE / "expected.json.gz").read_bytes()))
models = pytest.mark.parametrize("name", EXPECTED["predictions"])


@pytest.fixture
def home(site):
    shutil.copytree(RELEASE / "artifacts", site.home / "artifacts")
    packed = (RELEASE / "recli.db.gz").read_bytes()
    (site.home / "recli.db").write_bytes(gzip.decompress(packed))
    return site.home


def printed(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


def assert_predicts_as_released(folder, name):
    found = printed("predict", folder, RELEASE / "new.csv")
    assert found == [pytest.approx(row, abs=1e-5) for row in EXPECTED["predictions"][name]]


def test_every_view_keeps_its_rows(home):
    for view, rows in EXPECTED["views"].items():
        found = printed("sql", f"SELECT {', '.join(rows[0])} FROM {view}")
        assert sorted(found, key=str) == sorted(rows, key=str)


@models
def test_an_exported_model_predicts_the_same(name):
    assert_predicts_as_released(RELEASE / "models" / name, name)


@models
def test_a_stored_grid_exports_the_same_model(home, tmp_path, name):
    run("export", name, "--out", tmp_path / "model")
    assert_predicts_as_released(tmp_path / "model", name)


@models
def test_a_stored_grid_is_made_again_as_it_was(home, tmp_path, name):
    """Only a user's own files are left, so each input is made by the settings that it records."""
    for path in home.glob("artifacts/*/*"):
        if not path.name.startswith(("vectors", "knowledge")):
            path.unlink()
    assert "trained again" in run("export", name, "--out", tmp_path / "model").stderr
    found = printed("predict", tmp_path / "model", RELEASE / "new.csv")
    assert found[2]["confidence"] == pytest.approx(found[3]["confidence"]) or name == "knowledge"
    manifest = json.loads((tmp_path / "model" / "model.json").read_text())
    assert manifest["entities"] == "head" and manifest["features"].get("pieces", "words") == "words"


def test_a_stored_grid_has_its_table_comparison_and_report(home, tmp_path):
    assert [row["seeds"] for row in printed("results", "glove")] == [3, 3]
    assert len(printed("compare", "glove", "encoder")) == 3
    assert printed("kg", "audit", "knowledge", "--missing") == []
    run("report", "glove", "--out", tmp_path / "report.html")
    assert "The sentence's graph" in (tmp_path / "report.html").read_text("utf-8")


def test_the_same_rows_in_postgresql_are_upgraded_when_asked(home, postgres, monkeypatch, tmp_path):
    old, released = sa.MetaData(), sa.create_engine(f"sqlite:///{home}/recli.db")
    old.reflect(released, only=lambda name, _: name.startswith("recli_") and "version" not in name)
    monkeypatch.setenv("RECLI_DATABASE_URL", postgres.new_database())
    with released.connect() as source, Database(Site.from_environment()).write() as target:
        command.upgrade(schema.alembic_config(target), "0002")
        target.exec_driver_sql("DELETE FROM recli_identity")
        (new := sa.MetaData()).reflect(target)
        for table in old.sorted_tables:
            if rows := source.execute(table.select()).mappings().all():
                target.execute(new.tables[table.name].insert(), rows)
    assert "db upgrade" in run("results", status=2).stderr
    run("db", "upgrade")
    for view, rows in EXPECTED["views"].items():
        assert printed("sql", f"SELECT count(*) AS n FROM {view}") == [{"n": len(rows)}]
    run("export", "encoder", "--out", tmp_path / "model")
    assert_predicts_as_released(tmp_path / "model", "encoder")


def test_the_jobs_of_kinds_that_the_fixture_lacks_are_upgraded_to_their_specs(empty_database):
    encoder = {"encoder": {"source": "own/model", "revision": "1"}, "layers": [1, 2]}
    inputs = {"parses": ["p"], "features": []}
    payloads = {
        "encode e": {"upload": "bank", "start": 0, "stop": 9, **encoder},
        "parser t": {"upload": "bank", "shards": [], "epochs": 1, "seed": 0, "features": encoder},
        "edges trained": inputs | {"features": ["e"], "method": "parser", "upload": "weights"},
        "edges imported": inputs | {"method": "import", "upload": "parses"},
        "edges allennlp": inputs | {"method": "allennlp", "archive": None, "digest": None},
        "wordnet w": {"version": "3.0"},
        "link l": {"wordnet": "w", "parses": ["p"], "hops": 0},
    }
    zeros = ("cost", "seconds", "token", "attempts", "failures", "setbacks", "not_before")
    usual = dict.fromkeys(zeros, 0) | dict.fromkeys(("title", "queue", "cost_class"), "")
    with (database := Database(Site.from_environment())).write() as connection:
        command.upgrade(schema.alembic_config(connection), "0002")
        table = sa.Table("recli_job", sa.MetaData(), autoload_with=connection)
        for (kind, key), payload in zip(map(str.split, payloads), payloads.values(), strict=True):
            own = {"kind": kind, "key": key, "payload": payload, "state": "done", "pruned": False}
            connection.execute(table.insert(), usual | own)
    schema.upgrade(database)
    specs = [find_job(database, name.split()[1]).spec for name in payloads]
    assert [spec.upload for spec in specs] == ["bank", "bank", "weights", "parses", *[None] * 3]
    assert specs[2].source.features == specs[1].features and specs[1].features.pieces == "words"
