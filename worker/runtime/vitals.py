"""A child process, seen from outside: its memory, and whether it gets anywhere."""

from contextlib import suppress

import psutil

from recli.worker.runtime.forking import Child

_BUSY_SHARE = 0.02  # of a core


class Vitals:
    def __init__(self, child: Child) -> None:
        self._child, self._process = child, None
        self.idle_seconds = 0.0  # without computing, reading, writing or a beat
        self.silent_seconds = 0.0  # without any of those but computing
        self._cpu_seconds, self._signs = 0.0, (0, 0)
        with suppress(psutil.Error):
            self._process = psutil.Process(child.pid)
        self._inherited = self._private_bytes()

    def megabytes(self) -> int:
        """What it has added to the warm process's. Mapped files can be read again, so are free."""
        return max(self._private_bytes() - self._inherited, 0) // 10**6

    def count(self, seconds: float) -> None:
        """`seconds` have passed in which it could have worked."""
        if self._child.beats != self._signs[0]:  # which saves looking through all processes
            self._signs, self.idle_seconds, self.silent_seconds = (self._child.beats, 0), 0, 0
            return
        cpu_seconds, moved = 0.0, 0
        with suppress(psutil.Error):
            for own in [self._process, *self._process.children(True)] if self._process else ():
                cpu_seconds += sum(own.cpu_times()[:4])
                if hasattr(own, "io_counters"):  # macOS has none
                    moved += (io := own.io_counters()).read_chars + io.write_chars
        has_computed = cpu_seconds - self._cpu_seconds > _BUSY_SHARE * seconds
        has_signs = (signs := (self._child.beats, moved)) != self._signs
        self._cpu_seconds, self._signs = cpu_seconds, signs
        self.silent_seconds = 0 if has_signs else self.silent_seconds + seconds
        self.idle_seconds = 0 if has_signs or has_computed else self.idle_seconds + seconds

    def _private_bytes(self) -> int:
        """Only Linux says which pages are files'. Elsewhere it is 0."""
        with suppress(psutil.Error):
            if self._process:
                memory = self._process.memory_info()
                return memory.rss - getattr(memory, "shared", memory.rss)
        return 0
