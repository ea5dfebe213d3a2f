"""A private Redis and a real Celery worker, for one grid and for as long as one command runs."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from recli.orchestrator.embedded import tether
from recli.orchestrator.queue.broker import Broker
from recli.orchestrator.queue.studies import update_studies
from recli.orchestrator.queue.workers import forget_dead_neighbours
from recli.shared.downloads.conda import redis_server
from recli.shared.errors import InputError, RecliError, Unavailable
from recli.shared.site import folder_for_sockets, make_folder
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.store.database import Database

_MAX_RESTARTS = 3
_START_SECONDS = 30
_LEAST_FREE_BYTES = 1 << 18


class Service:
    def __init__(
        self, command: list[str], log: Path, env: dict[str, str] | None = None, leftovers: str = ""
    ) -> None:
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-P", tether.__file__, leftovers, *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                start_new_session=True,  # Ctrl-C reaches only us, and we stop things in order
            )

    @property
    def has_refused(self) -> bool:
        return self._process.poll() == InputError.exit_code

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.communicate(b"!")  # a fork of the caller would keep a silent pipe open


def start_redis(database: Database, log: Path) -> tuple[Service, str]:
    """The server and its URL. It has no TCP port, and only this user can open its socket."""
    program = redis_server(database.site)
    folder = tempfile.mkdtemp(prefix="recli-", dir=folder_for_sockets())
    socket = f"{folder}/redis.sock"
    options = ["--port", "0", "--unixsocket", socket, "--dir", folder, "--save", ""]
    service = Service([str(program), *options], log, leftovers=folder)
    broker, deadline = Broker(f"unix://{socket}", database), time.monotonic() + _START_SECONDS
    while service.is_running and time.monotonic() < deadline:
        try:
            broker.ping()
            return service, f"unix://{socket}"
        except Unavailable:
            time.sleep(0.02)
    service.stop()
    raise RecliError(f"{program} did not start. Its output is in {log}.")


def _check_space(database: Database) -> None:
    """A worker whose database is on a full disk has nowhere to say so."""
    folders = [database.site.home, Path(tempfile.gettempdir())]
    folders += [Path(str(database.url.database)).absolute().parent] if database.is_sqlite else []
    for folder in folders:
        if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
            raise InputError(f"The disk of {folder} is full. Free some space, and run this again.")


@contextmanager
def embedded_services(database: Database, grid_id: int) -> Iterator[Callable[[], None]]:
    """Yields a function to call now and then, which restarts the services if one has died."""
    log = make_folder(database.site.home / "logs", "RECLI_HOME") / f"grid-{grid_id}.log"
    services: list[Service] = []
    starts = 0
    ArtifactStore(database).mark()  # the user may have emptied it

    def stop() -> None:
        with ExitStack() as stopping:  # the worker first: it hands its jobs back
            while services:
                stopping.callback(services.pop(0).stop)

    def keep_up() -> None:
        nonlocal starts
        _check_space(database)
        if services and all(service.is_running for service in services):
            return
        if services and services[-1].has_refused:  # starting it again would change nothing
            cause = log.read_text(errors="replace").rpartition("Error: ")[2].strip()
            raise InputError(f"The local worker cannot start: {cause}")
        stop()
        if starts > _MAX_RESTARTS:
            raise RecliError(f"The local worker keeps stopping. Its output is in {log}.")
        starts += 1
        forget_dead_neighbours(database)
        redis, url = start_redis(database, log)
        services.append(redis)
        # -P keeps a user's own recli.py in this folder from shadowing ours.
        command = [sys.executable, "-P", "-m", "recli", "worker", "--only-grid", str(grid_id)]
        address = database.url.render_as_string() if database.is_sqlite else None
        site = replace(database.site, broker_url=url)
        site = replace(site, database_url=address or site.database_url)
        services.append(Service(command, log, os.environ | site.variables()))

    try:
        yield keep_up
    finally:
        stop()
        update_studies(database)
