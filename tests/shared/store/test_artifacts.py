from dataclasses import replace

import pytest

from recli.shared.errors import Unavailable
from recli.shared.site import Site
from recli.shared.store.artifacts import ArtifactStore, DamagedArtifact
from recli.shared.store.schema import open_database


@pytest.fixture(params=["private", "folder", "s3"])
def machine(request, tmp_path, monkeypatch):
    """Makes the store as one machine of a cluster sees it."""
    if request.param == "s3":
        for name, value in request.getfixturevalue("s3").environment.items():
            monkeypatch.setenv(name, value)
    location = {"private": None, "folder": str(tmp_path / "store"), "s3": "s3://recli/a/b"}
    site = replace(Site.from_environment(), artifacts=location[request.param])
    return lambda name: ArtifactStore(open_database(replace(site, cache=tmp_path / name)))


def put(store, content=b"content"):
    return store.put("thing", lambda path: path.write_bytes(content))


def test_what_one_machine_puts_another_gets(machine):
    one, other = machine("one"), machine("other")
    one.check()
    name = put(one)
    assert other.get(name).read_bytes() == b"content"
    assert put(other) == name != put(other, b"different")
    one.delete(name)
    one.delete(name)
    assert name not in [file.name for file in other.backend.files()]
    with pytest.raises(DamagedArtifact):
        machine("third").get(name)


def test_a_truncated_artifact_is_noticed_and_can_be_replaced(machine, tmp_path):
    store = machine("one")
    name = put(store)
    (tmp_path / "short").write_bytes(b"cont")
    store.backend.upload(tmp_path / "short", name)
    with pytest.raises(DamagedArtifact):
        machine("other").get(name)
    put(store)
    assert machine("other").get(name).read_bytes() == b"content"


@pytest.mark.parametrize("machine", ["folder", "s3"], indirect=True)
def test_a_local_copy_that_changes_after_its_check_is_fetched_again(machine):
    store = machine("one")
    name = put(store)
    store.get(name).write_bytes(b"cont")
    assert store.get(name).read_bytes() == b"content"


def test_a_write_that_fails_leaves_nothing(machine):
    def fail(path):
        path.write_bytes(b"half")
        raise OSError

    store = machine("one")
    with pytest.raises(OSError):
        store.put("thing", fail)
    assert store.backend.files() == store.local.files() == []


@pytest.mark.parametrize("machine", ["s3"], indirect=True)
def test_wrong_keys_are_explained(machine, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter22")
    with pytest.raises(Unavailable, match="AWS_ACCESS_KEY_ID") as caught:
        machine("one").check()
    assert "hunter22" not in str(caught.value)
