"""optuna-dashboard on our database, for this machine only, and unable to change a study."""

from collections.abc import Iterable
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from recli.shared.errors import InputError, need_extra
from recli.shared.store.database import Database
from recli.shared.store.schema import optuna_storage

HOST = "127.0.0.1"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_: Any) -> None:
        """The page polls, which would flood the terminal."""


def dashboard_server(database: Database, port: int) -> WSGIServer:
    need_extra("dashboard", "The dashboard", "optuna_dashboard")
    import optuna_dashboard

    dashboard = optuna_dashboard.wsgi(optuna_storage(database))

    def guarded(request: dict[str, Any], respond: Any) -> Iterable[bytes]:
        # Another name in Host is a web page that has pointed its own domain at this machine.
        is_local = request.get("HTTP_HOST", "").partition(":")[0] in (HOST, "localhost")
        if is_local and request["REQUEST_METHOD"] in ("GET", "HEAD"):
            return dashboard(request, respond)
        respond("403 Forbidden", [("Content-Type", "application/json")])
        return [b'{"reason": "recli serves this read-only, and to this machine only."}']

    try:
        return make_server(HOST, port, guarded, _Server, _Quiet)
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Change --port."
        ) from None
