import os
from functools import cache
from pathlib import Path

import hypothesis
import pytest

from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.support.data import write_word_vectors
from tests.support.servers import S3, Postgres, Redis

# Two processes run the tests. With more threads than cores, each would spin for the others.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # for jobs, which set their own threads

hypothesis.settings.register_profile(
    "recli",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("recli")

KIT_DATA = Path(__file__).parents[2] / "shared" / "data"
_USER_SITE = Site.from_environment()


def pytest_addoption(parser):
    parser.addoption("--allennlp", action="store_true", help="Build AllenNLP and test with it.")
    parser.addoption("--old-driver", action="store_true", help="Imitate an old NVIDIA driver.")


@pytest.fixture(scope="session", autouse=True)
def _clean_environment(tmp_path_factory):
    """Of the user's settings, tests keep only the cache, so that models are downloaded once."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("RECLI_", "AWS_"))]:
            patch.delenv(name)
        patch.setenv("RECLI_CACHE", str(_USER_SITE.cache))
        patch.setenv("RECLI_HOME", str(tmp_path_factory.mktemp("home")))
        vectors = write_word_vectors(tmp_path_factory.mktemp("glove") / "vectors.txt")
        patch.setenv("RECLI_GLOVE_PATH", str(vectors))
        yield


@pytest.fixture(scope="session", autouse=True)
def _load_once():
    """Hundreds of tests would each load spaCy's downloaded model and all migrations anew."""
    import alembic.util
    import spacy

    def remember(module, name, is_constant):
        load = getattr(module, name)
        once = cache(load)

        def loading(*arguments, **options):
            return (once if is_constant(*arguments) else load)(*arguments, **options)

        patch.setattr(module, name, loading)

    with pytest.MonkeyPatch.context() as patch:
        remember(spacy, "load", lambda model: Path(model).is_relative_to(_USER_SITE.cache))
        remember(alembic.util, "load_python_file", lambda _, file: file != "env.py")
        yield


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RECLI_HOME", str(tmp_path / "home"))


@pytest.fixture
def site():
    return Site.from_environment()


@pytest.fixture(scope="session")
def semeval_folder(public_data):
    return public_data("semeval/scorer-cases").parent


@pytest.fixture(scope="session")
def public_data():
    """Finds a file of public data, which the repository does not hold."""

    def find(name):
        if not (path := (_USER_SITE.data_mirror or KIT_DATA) / name).exists():
            pytest.skip(f"needs {name}; set RECLI_DATA_MIRROR")
        return path

    return find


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
        server = request.getfixturevalue("postgres")
        monkeypatch.setenv("RECLI_DATABASE_URL", url := server.new_database())
        request.addfinalizer(lambda: server.drop_database(url))


@pytest.fixture
def database(empty_database):
    opened = open_database(Site.from_environment())
    yield opened
    opened.engine.dispose()


@pytest.fixture
def sqlite(site):
    """For a test that is slow, and does not depend on the kind of database."""
    opened = open_database(site)
    yield opened
    opened.engine.dispose()
