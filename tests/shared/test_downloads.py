import functools
import hashlib
import http.server
import threading
from dataclasses import replace

import pytest

from recli.shared.downloads.encoders import fetch_encoder, resolve_encoder
from recli.shared.downloads.files import RemoteFile
from recli.shared.errors import InputError


@pytest.fixture
def site(site, tmp_path):
    return replace(site, cache=tmp_path / "cache", data_mirror=tmp_path / "mirror")


@pytest.fixture
def remote(tmp_path):
    (tmp_path / "data.txt").write_text("right")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/data.txt"
        yield RemoteFile("set", url, hashlib.sha256(b"right").hexdigest())
        server.shutdown()


def test_a_file_is_downloaded_once(remote, site, tmp_path):
    assert remote.fetch(site).read_text() == "right"
    (tmp_path / "data.txt").unlink()
    assert remote.fetch(site).read_text() == "right"


@pytest.mark.parametrize("served", [None, "wrong"])
def test_a_failed_download_says_which_file_to_put_where(remote, site, tmp_path, served):
    (tmp_path / "data.txt").write_text(served) if served else (tmp_path / "data.txt").unlink()
    with pytest.raises(InputError) as caught:
        remote.fetch(site)
    target = site.cache / "data" / "set" / "data.txt"
    assert remote.url in str(caught.value) and str(target) in str(caught.value)
    assert not target.exists()


def test_the_mirror_comes_first_and_is_checked(remote, site):
    mirrored = site.data_mirror / "set" / "data.txt"
    mirrored.parent.mkdir(parents=True)
    mirrored.write_text("right")
    assert remote.fetch(site) == mirrored
    mirrored.write_text("edited")
    with pytest.raises(InputError, match="not the published file"):
        remote.fetch(site)


def test_a_model_folder_is_known_by_its_contents(site, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_text("one")
    before = resolve_encoder(str(tmp_path), site)
    (tmp_path / "model.safetensors").write_text("two")
    assert resolve_encoder(str(tmp_path), site).revision != before.revision
    with pytest.raises(InputError, match="has changed"):
        fetch_encoder(before, site)
