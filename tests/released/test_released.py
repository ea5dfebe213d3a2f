"""What a released version stored still opens, and gives what it gave. `make.py` wrote it."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from tests.support.processes import run

RELEASE = Path(__file__).with_name("a9d9bf9")
EXPECTED = json.loads(gzip.decompress((RELEASE / "expected.json.gz").read_bytes()))
models = pytest.mark.parametrize("name", EXPECTED["predictions"])


@pytest.fixture
def home(settings):
    shutil.copytree(RELEASE / "artifacts", settings.home / "artifacts")
    packed = (RELEASE / "recli.db.gz").read_bytes()
    (settings.home / "recli.db").write_bytes(gzip.decompress(packed))
    return settings.home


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
