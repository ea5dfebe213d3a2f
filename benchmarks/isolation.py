"""A RECLI_HOME of a benchmark's own, and the memory of the processes that work in it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_DOWNLOADS = ("RECLI_CACHE", "RECLI_DATA_MIRROR", "RECLI_GLOVE_PATH")


@contextmanager
def temporary_home() -> Iterator[Path]:
    """The user's database, broker and store are left out of the environment for good."""
    for name in [name for name in os.environ if name.startswith("RECLI_")]:
        if name not in _DOWNLOADS:
            del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RECLI_HOME"] = folder
        yield Path(folder)


def private_memory(root: psutil.Process) -> float:
    """In MB, with all its descendants. Mapped files are the kernel's to drop, and do not count."""
    total = 0
    for process in (root, *root.children(recursive=True)):
        with suppress(OSError):
            lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
            total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss_Anon"))
    return total * 1024 / 1e6
