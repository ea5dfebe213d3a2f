"""The HTTP side of `recli serve`."""

import asyncio
import base64
import hashlib
import re
import secrets
import socket
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, ConfigDict, Field
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from recli.shared.datasets.annotated.passages import PAST_A_LIMIT
from recli.shared.datasets.example import as_text
from recli.shared.errors import InputError
from recli.shared.versions import __version__
from recli.worker.extraction.listening import host_of
from recli.worker.extraction.service import Service

MOST_BYTES, MOST_CHARACTERS, MOST_TEXTS, MOST_WAITING = 1 << 20, 100_000, 1000, 256
_TOGETHER = 20_000  # characters, beyond which no request joins a batch


class Documents(BaseModel):
    model_config = ConfigDict(extra="forbid")
    texts: list[str] = Field(max_length=MOST_TEXTS, examples=[["Ada was born in London."]])


class Sentences(BaseModel):
    model_config = ConfigDict(extra="forbid")
    texts: list[Any] = Field(
        max_length=MOST_TEXTS,
        description="Marked sentences, or objects with the columns of a table to predict.",
        examples=[["<e1>Ada</e1> was born in <e2>London</e2>."]],
    )


class Predicted(BaseModel):
    id: str
    predicted: str
    confidence: float


class Triple(BaseModel, extra="allow"):
    """With a list of names that has ids, also `subject_id` and `object_id`."""

    document: str
    subject: str
    subject_start: int
    subject_type: str
    object: str
    object_start: int
    object_type: str
    predicted: str
    confidence: float
    text: str


class _Batcher:
    """Requests that arrive while the model is busy are answered together, in its one thread."""

    def __init__(self, answer: Callable[[Any], list[Any]], thread: ThreadPoolExecutor) -> None:
        self._answer, self._thread = answer, thread
        self._waiting: deque[tuple[Sequence[Any], int, asyncio.Future[Any]]] = deque()
        self._working: asyncio.Task[None] | None = None

    async def ask(self, texts: Sequence[Any]) -> Any:
        if (size := sum(len(str(text)) for text in texts)) > MOST_CHARACTERS:
            problem = f"The texts have {size:,} characters, and the limit is {MOST_CHARACTERS:,}."
            raise HTTPException(413, f"{problem} Send them in several requests.")
        if len(self._waiting) >= MOST_WAITING:
            raise HTTPException(429, "Too many requests are waiting.", {"Retry-After": "5"})
        self._waiting.append((texts, size, future := asyncio.Future[Any]()))
        if not self._working or self._working.done():
            self._working = asyncio.create_task(self._work())
        return await future

    async def _work(self) -> None:
        while self._waiting:
            batch = [self._waiting.popleft()]
            while self._waiting and sum(own[1] for own in (*batch, self._waiting[0])) <= _TOGETHER:
                batch.append(self._waiting.popleft())
            requests = [texts for texts, *_ in batch]
            try:
                answers = await asyncio.wrap_future(self._thread.submit(self._answer, requests))
            except Exception as error:  # noqa: BLE001  # each request reports it, and none hangs
                answers = [error] * len(batch)
            for (*_, future), answer in zip(batch, answers, strict=True):
                if not future.done():
                    is_error = isinstance(answer, Exception)
                    (future.set_exception if is_error else future.set_result)(answer)


def make_app(service: Service, token: str, host: str) -> FastAPI:
    app = FastAPI(
        title="recli", version=__version__, docs_url=None, redoc_url=None, **_NO_TELEMETRY
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BYTES)
    if not token:  # another name is a web page that has pointed its own domain at this machine
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", host])

    def check_token(given: Annotated[HTTPAuthorizationCredentials | None, _BEARER]) -> None:
        if not (given and secrets.compare_digest(given.credentials.encode(), token.encode())):
            problem = "Send the server's token, as in Authorization: Bearer TOKEN."
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})

    guarded, thread = (
        APIRouter(dependencies=[Depends(check_token)] * bool(token)),
        ThreadPoolExecutor(1),
    )
    predictions, extractions = _Batcher(service.predict, thread), _Batcher(service.extract, thread)

    async def found_in(body: Documents) -> Any:
        found = await extractions.ask(body.texts)
        if crowded := next((own for own in found if own.past_a_limit), None):
            where = f"The sentence at character {crowded.past_a_limit[0][0]} of {crowded.document}"
            raise InputError(f"{where} has {PAST_A_LIMIT}, which is the limit. Break it up.")
        return found

    @guarded.post("/predict", response_model=list[Predicted])
    async def predict(body: Sentences) -> Any:
        """The relation between each sentence's two marked entities."""
        return await predictions.ask(body.texts)

    @guarded.post("/extract", response_model=list[Triple])
    async def extract(body: Documents) -> Any:
        """The triples in plain texts. `document` is row-1 for the first text."""
        return [triple for own in await found_in(body) for triple in own.triples]

    @guarded.post("/annotate")
    async def annotate(body: Documents) -> list[dict[str, Any]]:
        """For each text, its sentences, all of its entities, and its triples."""
        return [
            {"sentences": own.sentences, "triples": own.triples}
            | {"entities": [entity._asdict() for entity in own.entities]}
            for own in await found_in(body)
        ]

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    page = Path(__file__).with_name("page.html").read_text("utf-8")

    @app.get("/", include_in_schema=False)
    async def show_page() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": _policy(page)})

    app.include_router(guarded)
    app.add_exception_handler(InputError, lambda _, error: _refusal(str(error), 400))
    app.add_exception_handler(RequestValidationError, _wrong_shape)
    return app


_BEARER = Depends(HTTPBearer(auto_error=False))
_NO_TELEMETRY: dict[str, Any] = {
    "telemetry": dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
}


def _refusal(cause: str, status: int) -> JSONResponse:
    return JSONResponse({"detail": as_text(cause)}, status)


def _wrong_shape(_: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, RequestValidationError)
    problem = error.errors()[0]
    cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    return _refusal(f'{cause}. Send {{"texts": ["…"]}} as application/json.', 422)


def _policy(page: str) -> str:
    """The page may run its own script, and speak only to this server."""
    (script,) = re.findall(r"<script>(.*)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    allowed = f"script-src 'sha256-{digest}'; style-src 'unsafe-inline'; connect-src 'self'"
    return f"default-src 'none'; {allowed}; img-src data:; frame-ancestors 'none'"


def run_server(
    service: Service, listener: socket.socket, token: str, say_ready: Callable[[], object]
) -> None:
    app = make_app(service, token, host_of(listener))
    service.warm_up()
    say_ready()
    uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False)).run([listener])
