"""`recli serve`, as a process on this machine."""

import http.client
import json
import re
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvicorn
from playwright.sync_api import sync_playwright

import recli
from recli.worker.extraction.server import make_app
from tests.cases.support import refusal
from tests.support.annotations import LIVES
from tests.support.processes import start

MARKED = "<e1>Verdi</e1> was born in <e2>Parma</e2>."


def ask(port, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    data = body if isinstance(body, bytes | None) else json.dumps(body)
    headers = {"Content-Type": "application/json"} | headers
    connection.request("GET" if body is None else "POST", path, data, headers)
    with connection.getresponse() as response:
        text = response.read().decode()
    return response.status, json.loads(text) if text[:1] in "[{" else text


@pytest.fixture(scope="module")
def port(lives):
    server = start("serve", lives / "model", "--port", 0)
    try:
        yield int(re.search(r"http://127\.0\.0\.1:(\d+)/", server.stderr.readline())[1])
    finally:
        server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate(timeout=60)[1]


@pytest.fixture(scope="module")
def guarded(lives):
    """A server with a token and a list of names, in this process."""
    names = [
        {"name": "Verdi", "type": "Person"},
        {"name": "<img src=x onerror=alert(1)>", "type": "Place"},
    ]
    service = recli.load(lives / "model")._service(names, None)
    config = uvicorn.Config(make_app(service, "sesame", "127.0.0.1"), log_config=None)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server, own = uvicorn.Server(config), listener.getsockname()[1]
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        yield own
        server.should_exit = True
        thread.join()


def test_sixteen_clients_get_the_answers_that_one_gets(port, lives):
    texts = [file.read_text() for file in sorted(LIVES.glob("*.txt"))]
    requests = [("/extract", {"texts": texts[n : n + n % 3 + 1]}) for n in range(20)]
    requests += [("/predict", {"texts": [f"In {1800 + n} {MARKED}"] * (n % 3)}) for n in range(10)]
    requests[22:22] = [("/predict", {"texts": [MARKED, "no markers"]})] * 2
    alone = [ask(port, *own) for own in requests]
    with ThreadPoolExecutor(16) as clients:
        together = list(clients.map(lambda own: ask(port, *own), requests))
    assert [status for status, _ in together] == [200] * 22 + [400] * 2 + [200] * 8
    for (_, one), (status, other) in zip(alone, together, strict=True):
        assert one == (other if status != 200 else [pytest.approx(row, abs=1e-5) for row in other])
    direct = recli.load(lives / "model").extract(texts[:1]).to_dict("records")
    assert direct and alone[0][1] == [pytest.approx(row) for row in direct]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/extract", b"{", 422, "JSON"),
        ("/extract", b"[" * 100_000, 400, "body"),
        ("/extract", {"text": "a"}, 422, "texts"),
        ("/extract", {"texts": [1]}, 422, "texts.0"),
        ("/extract", {"texts": ["a"] * 1001}, 422, "at most 1000"),
        ("/extract", {"texts": ["a" * 100_001]}, 413, "the limit is 100,000"),
        ("/predict", {"texts": [MARKED, "<e1>a</e1> b"]}, 400, "row 2"),
        ("/predict", {"texts": [[1]]}, 400, "Rows cannot be read"),
        ("/predict", {"texts": [MARKED + "\ud800"]}, 400, "half a character"),
    ],
    ids=lambda own: str(own)[:20],
)
def test_a_bad_request_is_told_its_cause(port, path, body, status, cause):
    answer = ask(port, path, body)
    assert answer[0] == status and cause in answer[1]["detail"]


def test_it_describes_itself_and_answers_only_under_its_own_name(port):
    assert ask(port, "/health") == (200, {"status": "ok"})
    assert {"/predict", "/extract"} <= ask(port, "/openapi.json")[1]["paths"].keys()
    assert ask(port, "/health", Host="example.org")[0] == 400
    assert ask(port, "/extract", b"{}", **{"Content-Length": str(2 << 20)})[0] == 413


def test_another_address_needs_a_token(lives, guarded):
    assert "RECLI_SERVE_TOKEN" in refusal("serve", lives / "model", "--host", "0.0.0.0")
    assert "Change --host or --port" in refusal("serve", lives / "model", "--port", guarded)
    for token, status in (("", 401), ("Bearer sesamé", 401), ("Bearer sesame", 200)):
        assert ask(guarded, "/predict", {"texts": [MARKED]}, Authorization=token)[0] == status


def test_the_page_draws_markup_as_text_and_fetches_nothing_else(guarded):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium")
    name, address = "<img src=x onerror=alert(1)>", f"http://127.0.0.1:{guarded}/"
    text = f"😀 </script> Verdi was born in {name}."
    with sync_playwright() as playwright:
        page, fetched = playwright.chromium.launch(executable_path=program).new_page(), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(address)
        page.fill("textarea", text)
        page.click("button")
        page.fill("input", "sesame")  # which appears once the server has asked for it
        page.click("button")
        page.wait_for_selector("td")
        assert page.locator("td").all_text_contents()[:3] == ["Verdi", "born_in", name]
        assert page.locator("svg text").all_text_contents() == ["Person", "Place", "born_in"]
        assert page.text_content(".line").startswith(text) and not page.locator("img").count()
        short, long = (box.bounding_box() for box in page.locator("rect").all())
        assert short["x"] + short["width"] < long["x"] and short["width"] < long["width"]
    assert fetched == [address, f"{address}annotate", f"{address}annotate"]
