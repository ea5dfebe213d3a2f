"""The tutorial's own commands, on a sheet whose text would be code in a page or a formula."""

import base64
import csv
import io
import json
import os
import shlex
import shutil
import subprocess
import threading
import urllib.error
import urllib.request
from xml.etree import ElementTree

import openpyxl
import pytest
from bs4 import BeautifulSoup

from recli.orchestrator.analysis.dashboard import dashboard_server
from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.support.data import DEMO
from tests.support.processes import run
from tests.test_docs import blocks

HOSTILE = "=1+1 <script>alert(1)</script> 5%_"


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The folder that the tutorial was followed in, and what each command printed."""
    folder, book = tmp_path_factory.mktemp("tutorial"), openpyxl.Workbook()
    with DEMO.open(encoding="utf-8") as file:
        book.active.append(["text", "label"])
        for row in csv.DictReader(file):
            book.active.append(
                [f"{row['text']} {HOSTILE}", row["label"].replace("born_in", HOSTILE)]
            )
            book.active.cell(book.active.max_row, 2).data_type = "s"
    book.save(folder / "relations.xlsx")
    commands = "".join(blocks("tutorial.md", "sh")).replace("\\\n", "").splitlines()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("RECLI_HOME", str(folder / "home"))
        patch.setattr("signal.signal", lambda *_: None)  # the tests keep their own handlers
        return folder, [run(*shlex.split(command)[1:]).stdout for command in commands]


def test_it_leads_from_a_sheet_to_predictions(followed):
    check, _, comparison, _, latex, _, explained, table = followed[1]
    assert "can be used" in check and "The winner on dev is" in comparison
    assert r"\caption{" in latex and "From: words" in explained
    rows = list(csv.DictReader(io.StringIO(table)))
    assert len(rows) == 600 and sum(row["predicted"] == row["gold"] for row in rows) > 420
    assert f"'{HOSTILE}" in {row["predicted"] for row in rows}


def test_a_browser_shows_the_report_with_its_pictures_and_text_as_text(followed, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium")
    # The page forbids scripts, so the probe that asks for its pictures' widths frames it.
    shutil.copy(followed[0] / "report.html", tmp_path)
    (tmp_path / "probe.html").write_text(
        '<iframe src="report.html" onload="const page = contentDocument; document.body.textContent'
        " = JSON.stringify([[...page.images].map(i => i.naturalWidth), page.scripts.length, "
        'page.body.innerText])"></iframe>'
    )
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    )
    flags += "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    command = [
        browser,
        *flags.split(),
        f"--user-data-dir={tmp_path}/profile",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    dom = subprocess.run(
        [*command, (tmp_path / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    widths, scripts, text = json.loads(BeautifulSoup(dom.stdout, "html.parser").body.text)
    assert len(widths) >= 14 and min(widths) > 100 and scripts == 0
    assert text.index("The winner on dev") < text.index("Test scores") and HOSTILE in text


def test_the_report_fetches_nothing_and_its_charts_hold_text(followed):
    page = BeautifulSoup((followed[0] / "report.html").read_text("utf-8"), "html.parser")
    assert not page.select("script, link, a, iframe, img:not([src^='data:'])")
    matrix = page.find("img", alt="The confusion matrix")["src"].partition(",")[2]
    texts = [
        e.text for e in ElementTree.fromstring(base64.b64decode(matrix)).iterfind(".//{*}text")
    ]
    assert HOSTILE in texts and "no_relation" in texts


def test_the_dashboard_shows_the_studies_and_changes_nothing(followed, monkeypatch):
    monkeypatch.setenv("RECLI_HOME", str(followed[0] / "home"))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with dashboard_server(open_database(Site.from_environment()), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def ask(path, **options):
            address = "http://{}:{}/api/".format(*server.server_address)
            return json.load(direct.open(urllib.request.Request(address + path, **options)))

        assert server.server_address[0] == "127.0.0.1"
        assert len(ask("studies")["study_summaries"]) == 2 == len(ask("studies/1")["trials"])
        for options in ({"method": "DELETE"}, {"headers": {"Host": "example.org"}}):
            with pytest.raises(urllib.error.HTTPError, match="403"):
                ask("studies/1", **options)
        server.shutdown()
