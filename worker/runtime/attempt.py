"""One attempt at a job: its process is watched, and its lease kept alive."""

import signal
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recli.orchestrator.queue import leases
from recli.orchestrator.queue.leases import Ending, Lease, LeaseLost
from recli.orchestrator.queue.workers import save_log
from recli.shared.errors import Unavailable
from recli.shared.resources import CPU, WHOLE_WORKER, Ailment
from recli.shared.store.database import Database
from recli.worker.hardware.limits import kills_for_memory
from recli.worker.runtime.forking import Child, Crash
from recli.worker.runtime.outcome import Outcome
from recli.worker.runtime.slots import Slot, Slots
from recli.worker.runtime.vitals import Vitals

RENEWALS_PER_LEASE = 6

_LOG_BYTES = 64 << 10
_CANNOT_START = (OSError, EOFError)  # no space, memory or warm process to start a child with


@dataclass
class Attempt:
    worker: str
    database: Database
    slots: Slots
    slot: Slot
    lease: Lease
    stopping: threading.Event
    is_held: bool = True  # False once the job has been given back
    peak: int = 0  # megabytes

    def __post_init__(self) -> None:
        self._renewed = self._tried = time.monotonic()
        self._saved = 0
        # A job that gains nothing from a GPU never sees it.
        self.device = self.slot.device if self.slot.device in (self.slot.takes or ()) else CPU

    def run(self, stage: str) -> Outcome:
        lease, site = self.lease, self.database.site
        idle = site.stall_seconds * 2 ** min(lease.failures, 3)
        busy = 2 * idle if lease.spec.beats else max(5 * idle, 20 * lease.cost)
        try:
            with tempfile.NamedTemporaryFile(prefix="recli-job-", suffix=".log") as file:
                output = Path(file.name)
                arguments = (stage, lease, site, self.device, self.slots.threads, output)
                with Child("recli.worker.runtime.job_process:run", self._card(), *arguments) as own:
                    outcome = self._watch(own, idle, busy, output) or own.result
                with suppress(Unavailable):
                    self._save_log(output)
        except _CANNOT_START as error:
            return Outcome(Ending.SETBACK, error=f"{self.worker} could not start it: {error!r}")
        return outcome

    def check_up(self) -> Ailment | None:
        """What is wrong with this worker, if a small job with a known answer finds anything."""
        site, seconds = self.database.site, self.database.site.stall_seconds
        arguments = (self.lease, site, self.database.identity, self.device, self.slots.threads)
        try:
            with Child("recli.worker.runtime.checkup:run", self._card(), *arguments) as own:
                if (ended := self._watch(own, seconds, seconds)) is None:
                    return next(iter(own.result), None)
        except _CANNOT_START as error:
            return Ailment(WHOLE_WORKER, f"It cannot start a process: {error!r}")
        if ended.ending is Ending.FAILURE:
            return Ailment(
                self.slot.device, f"A small job with a known answer failed. {ended.error}"
            )
        return None

    def storable(self, text: str) -> str:
        return self.database.site.redact(text).replace("\0", "")

    def _card(self) -> str:
        return "" if self.device == CPU else self.slot.card_id

    def _watch(
        self, child: Child, idle: float, busy: float, output: Path | None = None
    ) -> Outcome | None:
        """`None` if the child has a result. It may be idle, or busy and silent, for so long."""
        vitals, kills = Vitals(child), kills_for_memory()
        interval = min(self.database.site.lease_seconds, idle) / RENEWALS_PER_LEASE
        while not child.wait(min(interval, 0.5)):
            if self.stopping.is_set():
                return Outcome(Ending.HANDED_BACK)
            self.slot.used = vitals.megabytes()
            self.peak = max(self.peak, self.slot.used)
            if self.slots.must_give_way(self.slot):
                return Outcome(Ending.OUT_OF_MEMORY)
            if time.monotonic() - self._tried < interval:
                continue
            self._tried = time.monotonic()
            try:
                if self.is_held and not self._renew(output):
                    return Outcome(Ending.HANDED_BACK, error=str(LeaseLost()))
            except Unavailable as error:
                if time.monotonic() - self._renewed > self.database.site.lease_seconds:
                    return Outcome(Ending.SETBACK, error=str(error))
                continue
            vitals.count(interval)  # and so not the time of an outage, or of a suspended machine
            if vitals.idle_seconds >= idle or vitals.silent_seconds >= busy:
                hang = f"It hung: there was no progress for {vitals.silent_seconds:.0f} s."
                return Outcome(Ending.FAILURE, error=hang)
        if isinstance(child.result, Crash):
            return Outcome(Ending.FAILURE, error=str(child.result))
        return self._death(child.kill() or 0, kills) if child.result is None else None

    def _death(self, code: int, kills_before: int) -> Outcome:
        if self.stopping.wait(0.2):  # a signal to all processes can end the warm one first
            return Outcome(Ending.HANDED_BACK)
        if code == -signal.SIGKILL and kills_for_memory() > kills_before:
            return Outcome(Ending.OUT_OF_MEMORY)
        cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"status {code}"
        return Outcome(Ending.FAILURE, error=f"The job's process ended with {cause}.")

    def _renew(self, output: Path | None) -> bool:
        if is_held := leases.renew(self.database, self.lease, self.database.site.lease_seconds):
            self._renewed = self._tried
            if output:
                self._save_log(output)
        return is_held

    def _save_log(self, output: Path) -> None:
        if (size := output.stat().st_size) == self._saved:
            return
        with output.open("rb") as file:
            if file.seek(max(size - _LOG_BYTES, 0)):
                file.readline()  # half a line could hold half a password
            text = self.storable(file.read().decode(errors="replace"))
        save_log(self.database, self.lease.job_id, self.lease.token, self.worker, text)
        self._saved = size
