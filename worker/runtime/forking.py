"""Job processes, forked from a warm one that has imported torch and never touched CUDA."""

import multiprocessing
import os
import pkgutil
import signal
import tempfile
import threading
import time
from contextlib import suppress
from multiprocessing import connection
from typing import Any

from recli.shared import pulse
from recli.shared.errors import RecliError
from recli.shared.site import folder_for_sockets
from recli.worker.hardware.cards import VISIBLE
from recli.worker.runtime.job_environment import JOB_ENVIRONMENT

_context = multiprocessing.get_context("forkserver")
# multiprocessing polls all of its children whenever it starts one, and is not thread-safe there.
_lock = threading.Lock()
_BEAT, _BEAT_SECONDS = "beat", 0.5
_DYING_SECONDS = 10  # a driver or a network's disk can hold a killed process for ever

ENCODER_MODULES = [
    "recli.worker.pipeline.encode.encoder",
    *(f"transformers.models.auto.{name}_auto" for name in ("modeling", "tokenization")),
    "transformers.models.bert.modeling_bert",
]
BOW_MODULES = ["recli.worker.training.bow_trainer"]
PYG_MODULES = ["recli.worker.models.layers.pyg"]
SEARCH_MODULES = ["alembic.command", "optuna.storages._rdb.models"]  # Optuna imports them late
S3_MODULES = ["boto3.s3.inject"]


def warm_modules(wanted: list[str]) -> list[str]:
    return ["recli.worker.runtime.preload", *wanted, "recli.worker.runtime.warm"]


def warm_up(wanted: list[str]) -> list[str]:
    """Start the warm process, and return the ids of the GPUs that this one was given."""
    visible = os.environ.get(VISIBLE)
    os.environ.update(JOB_ENVIRONMENT)
    tempfile.tempdir = folder_for_sockets()  # the warm process listens on one
    _context.set_forkserver_preload(warm_modules(wanted))
    with Child("recli.worker.hardware.cards:visible_ids", visible) as counter:
        while not counter.wait(None):
            pass
        if not isinstance(counter.result, list):
            raise RecliError("A job's process cannot start. Run `recli doctor`.")
        return counter.result


class Crash(str):
    """The error that a child's function has raised."""


class Child:
    """Calls a function, named as `module:function`, in a process that dies with this one."""

    def __init__(self, function: str, cards: str | None, *arguments: Any) -> None:
        """The process sees only `cards`, or with `None` all."""
        self.result: Any = None  # what the function has returned
        self.beats = 0
        self._messages, sender = _context.Pipe(duplex=False)
        self._process = _context.Process(target=_main, args=(sender, function, cards, arguments))
        with _lock, sender:
            self._process.start()
        self.pid = self._process.pid

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *_: object) -> None:
        if self.kill() is not None:
            with _lock:
                self._process.close()
        self._messages.close()

    def wait(self, seconds: float | None) -> bool:
        """Whether the function has returned, or its process has died. A beat ends the wait too."""
        if not connection.wait([self._messages, self._process.sentinel], seconds):
            return False
        with suppress(EOFError):
            while self._messages.poll():
                if (message := self._messages.recv()) != _BEAT:
                    self.result = message
                    return True
                self.beats += 1
            return bool(connection.wait([self._process.sentinel], 0))
        return True

    def kill(self) -> int | None:
        """End the process if it still runs, and return its exit code if it has one."""
        with _lock:
            if self._process.exitcode is None:
                self._process.kill()
        connection.wait([self._process.sentinel], _DYING_SECONDS)
        with _lock:
            return self._process.exitcode


def _main(
    messages: connection.Connection, function: str, cards: str | None, arguments: tuple[Any, ...]
) -> None:
    # A terminal or a batch scheduler signals every process. The supervisor decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.environ[VISIBLE] = cards or ""
    if cards is None:
        del os.environ[VISIBLE]
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # out of memory, Linux then ends a job and not its supervisor
    sent_at = 0.0

    def beat() -> None:
        nonlocal sent_at
        if (now := time.monotonic()) - sent_at > _BEAT_SECONDS:
            sent_at = now
            messages.send(_BEAT)

    pulse.listeners.append(beat)
    try:
        messages.send(pkgutil.resolve_name(function)(*arguments))
    except Exception as error:  # such as a library that does not load
        messages.send(Crash(f"{type(error).__name__}: {error}"))
        raise


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
