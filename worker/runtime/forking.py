"""Job processes, forked from a warm one that has imported torch and never touched CUDA."""

import multiprocessing
import os
import pkgutil
import signal
import tempfile
import threading
from multiprocessing import connection
from typing import Any

from recli.shared.errors import RecliError
from recli.shared.site import folder_for_sockets
from recli.worker.runtime.job_environment import JOB_ENVIRONMENT

_context = multiprocessing.get_context("forkserver")
# multiprocessing polls all of its children whenever it starts one, and is not thread-safe there.
_lock = threading.Lock()


ENCODER_MODULES = [
    "recli.worker.pipeline.encode.encoder",
    *(f"transformers.models.auto.{name}_auto" for name in ("modeling", "tokenization")),
    "transformers.models.bert.modeling_bert",
]
PYG_MODULES = ["recli.worker.models.layers.pyg"]


def warm_modules(wanted: list[str]) -> list[str]:
    return ["recli.worker.runtime.preload", *wanted, "recli.worker.runtime.warm"]


def warm_up(wanted: list[str]) -> int:
    """Start the warm process, and return the number of GPUs that a job can see."""
    os.environ.update(JOB_ENVIRONMENT)
    tempfile.tempdir = folder_for_sockets()  # the warm process listens on one
    _context.set_forkserver_preload(warm_modules(wanted))
    with Child("recli.worker.runtime.warm:count_gpus") as probe:
        probe.wait(None)
        if not isinstance(count := probe.result(), int):
            raise RecliError("A job's process cannot start. Run `recli doctor`.")
    return count


class Child:
    """Calls a function, named as `module:function`, in a process that dies with this one."""

    def __init__(self, function: str, *arguments: Any) -> None:
        self._results, sender = _context.Pipe(duplex=False)
        self._process = _context.Process(target=_main, args=(sender, function, arguments))
        with _lock, sender:
            self._process.start()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        with _lock:
            self._process.close()
        self._results.close()

    def wait(self, seconds: float | None) -> bool:
        """Whether the function has returned, or its process has died."""
        return bool(connection.wait([self._results, self._process.sentinel], seconds))

    def result(self) -> Any:
        """What the function returned, or `None` if its process died first."""
        try:
            return self._results.recv() if self._results.poll() else None
        except EOFError:
            return None

    def kill(self) -> int:
        """End the process if it still runs, and return its exit code."""
        with _lock:
            if self._process.exitcode is None:
                self._process.kill()
        connection.wait([self._process.sentinel])
        with _lock:
            self._process.join()
            return self._process.exitcode or 0


def _main(results: connection.Connection, function: str, arguments: tuple[Any, ...]) -> None:
    # A terminal or a batch scheduler signals every process. The supervisor decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    results.send(pkgutil.resolve_name(function)(*arguments))


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
