"""conda's settings, against a mirror on loopback."""

import base64
import hashlib
import http.server
import io
import json
import logging
import os
import ssl
import subprocess
import tarfile
import threading
import traceback
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

import pytest
import rattler

from recli.shared.downloads import conda
from recli.shared.downloads.condarc import read_settings
from recli.shared.errors import InputError
from tests.support import servers

NAME = "spacy-model-tiny"


def channel_files():
    """A channel with one package, which holds bin/tiny."""
    index = {"name": NAME, "version": "1.0", "build": "0", "build_number": 0, "subdir": "noarch"}
    paths = {"paths_version": 1, "paths": [{"_path": "bin/tiny", "path_type": "hardlink"}]}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, value in {
            "info/index.json": index,
            "info/paths.json": paths,
            "bin/tiny": 1,
        }.items():
            member, content = tarfile.TarInfo(name), json.dumps(value).encode()
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    file, package = f"{NAME}-1.0-0.tar.bz2", packed.getvalue()
    record = index | {"sha256": hashlib.sha256(package).hexdigest()}
    return {file: package, "repodata.json": json.dumps({"packages": {file: record}}).encode()}


@contextmanager
def serving(root="/conda-forge", login=None, tls=None):
    """It answers as a proxy too, because it looks only at a URL's path."""
    files = {f"{root}/noarch/{name}": content for name, content in channel_files().items()}
    expected = login and f"Basic {base64.b64encode(login.encode()).decode()}"

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            content = files.get(urlsplit(self.path).path, b"")
            is_allowed = self.headers["Authorization"] == expected
            self.send_response((200 if content else 404) if is_allowed else 401)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # rattler drops the requests it no longer needs
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def site(site, tmp_path):
    return replace(site, cache=tmp_path / "cache")


@pytest.fixture(autouse=True)
def condarc(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("CONDA", "MAMBA", "XDG_CONFIG")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / ".condarc"


def program(site):
    return (conda.program_folder(NAME, site, "") / "tiny").read_text()


def model(site):
    folder = conda.install_once(
        "model", site, lambda to: conda.unpack_spacy_model(to, "tiny", "1.0", to.parent), ""
    )
    return (folder / "bin/tiny").read_text()


@pytest.mark.parametrize(
    "settings",
    [
        "channel_alias: URL/",
        "custom_channels: {conda-forge: URL}\nchannel_alias: URL/wrong",
        "custom_channels: {conda-forge: URL/conda-forge}",
        "mirrored_channels: {conda-forge: [URL/wrong, URL/conda-forge]}",
        "channels: [defaults, URL/other, URL/conda-forge/]",
    ],
)
def test_each_setting_leads_to_the_mirror(site, condarc, settings):
    with serving() as host:
        condarc.write_text(settings.replace("URL", f"http://{host}"))
        assert program(site) == model(site) == "1"


def test_each_place_overrides_those_before_it(tmp_path, monkeypatch):
    variables = {"CONDA_EXE": "base/bin/conda", "CONDA_PREFIX": "env", "CONDARC": "own.yml"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(tmp_path / value))
    places = ["base/.condarc", ".config/conda/condarc", ".conda/condarc.d/site.yaml", ".condarc"]
    for number, place in enumerate([*places, ".mambarc", "env/.condarc", "own.yml"]):
        (path := tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"channel_alias: file:///{number}")
        assert read_settings().channels == [f"file:///{number}/conda-forge"]
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "file:///variable")
    assert read_settings().channels == ["file:///variable/conda-forge"]


def test_a_users_alias_beats_the_mirrors_that_conda_came_with(condarc, tmp_path, monkeypatch):
    (base := tmp_path / "base").mkdir()
    (base / ".condarc").write_text("mirrored_channels: {conda-forge: ['file:///public']}")
    for name in ("CONDA_ROOT", "CONDA_PREFIX"):
        monkeypatch.setenv(name, str(base))
    condarc.write_text("channel_alias: file:///own")
    assert read_settings().channels == ["file:///own/conda-forge"]


def test_a_login_and_a_token_are_sent(site, condarc, monkeypatch):
    monkeypatch.setenv("MIRROR_PASSWORD", "se%40cret")
    with serving("/t/tk-123/conda-forge", "ada:se@cret") as host:
        condarc.write_text(f"channel_alias: http://ada:${{MIRROR_PASSWORD}}@{host}/t/tk-123")
        assert program(site) == model(site) == "1"


@pytest.mark.parametrize("fetch", [program, model])
@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ("channel_alias: http://ada:hunter2@HOST/t/tk-123", r"http://\*\*\*@127.0.0.1"),
        ("channel_alias: http://hunter2@HOST", "from your conda settings"),
        ("channel_alias: http://ada:hunter2/x@HOST", "from your conda settings"),
        ("channel_alias: 'http://ada:hunter2@HOST", "not valid YAML at line 1"),
        ("channels: http://ada:hunter2@HOST/conda-forge", "channels in .* must be a list"),
    ],
)
def test_a_failure_shows_no_secret(site, condarc, caplog, capfd, fetch, settings, named):
    caplog.set_level(logging.DEBUG)
    with serving(login="ada:other") as host, pytest.raises(InputError, match=named) as caught:
        condarc.write_text(settings.replace("HOST", host))
        fetch(site)
    shown = "".join([*traceback.format_exception(caught.value), caplog.text, *capfd.readouterr()])
    assert "hunter2" not in shown and "tk-123" not in shown


def test_a_proxy_is_used_unless_the_host_is_exempt(site, condarc, monkeypatch):
    with serving("/nothing") as empty, serving() as proxy:
        condarc.write_text(f"channel_alias: http://{empty}\nproxy_servers:\n  http: http://{proxy}")
        assert program(site) == "1"
        monkeypatch.setenv("NO_PROXY", "localhost, 127.0.0.1")
        with pytest.raises(InputError, match=empty):
            model(replace(site, cache=site.cache / "other"))


def test_ssl_verify_names_the_sites_certificate_or_turns_checks_off(site, condarc, monkeypatch):
    monkeypatch.setattr(
        rattler.Client, "from_config", partial(rattler.Client.from_config, max_retries=0)
    )
    certificate, key = condarc.with_name("site.crt"), condarc.with_name("site.key")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=mirror -addext basicConstraints=CA:FALSE"
    options = [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key]
    openssl = servers.program("openssl", "openssl")
    subprocess.run([openssl, *options, "-out", certificate], check=True, capture_output=True)
    tls, before = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), dict(os.environ)
    tls.load_cert_chain(certificate, key)
    with serving(tls=tls) as host:
        condarc.write_text(f"channel_alias: https://{host}")
        with pytest.raises(InputError, match="certificate"):
            program(site)
        condarc.write_text(f"channel_alias: https://{host}\nssl_verify: {certificate}")
        assert program(site) == "1" and os.environ == before
        condarc.write_text(f"channel_alias: https://{host}\nssl_verify: false")
        assert model(site) == "1"
