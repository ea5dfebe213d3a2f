import os
from pathlib import Path

import hypothesis
import pytest

from shared.settings import Settings
from shared.store.schema import open_database
from tests.support.data import write_word_vectors
from tests.support.servers import S3, Postgres, Redis

hypothesis.settings.register_profile("recli", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("recli")

KIT_DATA = Path(__file__).parents[2] / "shared" / "data"
_USER_SETTINGS = Settings.from_environment()


@pytest.fixture(scope="session", autouse=True)
def _clean_environment(tmp_path_factory):
    """Of the user's settings, tests keep only the cache, so that models are downloaded once."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("RECLI_", "AWS_"))]:
            patch.delenv(name)
        patch.setenv("RECLI_CACHE", str(_USER_SETTINGS.cache))
        patch.setenv("RECLI_HOME", str(tmp_path_factory.mktemp("home")))
        vectors = write_word_vectors(tmp_path_factory.mktemp("glove") / "vectors.txt")
        patch.setenv("RECLI_GLOVE_PATH", str(vectors))
        yield


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RECLI_HOME", str(tmp_path / "home"))


@pytest.fixture
def settings():
    return Settings.from_environment()


@pytest.fixture(scope="session")
def semeval_folder():
    folder = (_USER_SETTINGS.data_mirror or KIT_DATA) / "semeval"
    if not (folder / "scorer-cases").is_dir():
        pytest.skip("needs SemEval and its scorer's cases; set RECLI_DATA_MIRROR")
    return folder


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with Redis(tls=True) as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with S3() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def empty_database(request, monkeypatch):
    """Points the settings at a database with no tables yet."""
    if request.param == "postgres":
        monkeypatch.setenv("RECLI_DATABASE_URL", request.getfixturevalue("postgres").new_database())


@pytest.fixture
def database(empty_database):
    opened = open_database(Settings.from_environment())
    yield opened
    opened.engine.dispose()
