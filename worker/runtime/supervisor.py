"""Claims a job, runs it in a child process, and keeps its lease alive."""

import logging
import queue
import signal
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from recli.orchestrator.queue import leases
from recli.orchestrator.queue.leases import Ending, Lease, LeaseLost
from recli.orchestrator.queue.workers import save_log
from recli.shared.errors import Unavailable
from recli.shared.store.database import Database
from recli.worker.runtime.forking import Child
from recli.worker.runtime.outcome import Outcome
from recli.worker.runtime.slots import Slots

log = logging.getLogger("recli")

_LOG_BYTES = 64 << 10
_RENEWALS_PER_LEASE = 6


@dataclass
class Supervisor:
    """`run_job` may be called from as many threads as there are slots."""

    name: str
    database: Database
    slots: Slots
    stages: Mapping[str, str]
    stopping: threading.Event = field(default_factory=threading.Event)
    changed: threading.Event = field(default_factory=threading.Event)  # a job began or ended

    def __post_init__(self) -> None:
        self._free: queue.Queue[str] = queue.Queue()
        for device in self.slots.devices:
            self._free.put(device)

    @property
    def is_idle(self) -> bool:
        return self._free.qsize() == len(self.slots.devices)

    def run_job(self, job_id: int) -> None:
        device = self._free.get()
        try:
            if self.stopping.is_set():
                return
            lease = leases.claim(self.database, job_id, self.name, self.database.site.lease_seconds)
            if lease is not None:
                self.changed.set()
                self._attempt(lease, device)
        except Unavailable as error:
            # The job is still queued, or its lease will run out. Either way it is sent again.
            log.warning("Job %d: %s", job_id, error)
        finally:
            self._free.put(device)
            self.changed.set()

    def _attempt(self, lease: Lease, device: str) -> None:
        log.info("Job %d started: %s", lease.job_id, lease.title)
        try:
            with tempfile.NamedTemporaryFile(prefix="recli-job-", suffix=".log") as file:
                output = Path(file.name)
                arguments = (lease, self.database.site, device, self.slots.threads, output)
                with Child(
                    "recli.worker.runtime.job_process:run", self.stages[lease.spec.kind], *arguments
                ) as child:
                    outcome = self._watch(child, lease, output)
                with suppress(Unavailable):
                    self._save_log(lease, output)
        except (OSError, EOFError) as error:  # no space, memory or warm process to start it with
            outcome = Outcome(
                Ending.SETBACK, error=f"{self.name} could not start the job: {error!r}"
            )
        self._record(lease, outcome)

    def _watch(self, child: Child, lease: Lease, output: Path) -> Outcome:
        seconds = self.database.site.lease_seconds
        renewed = tried = time.monotonic()
        while not child.wait(0.2):
            if self.stopping.is_set():
                return Outcome(Ending.HANDED_BACK)
            if time.monotonic() - tried < seconds / _RENEWALS_PER_LEASE:
                continue
            tried = time.monotonic()
            try:
                if not leases.renew(self.database, lease, seconds):
                    return Outcome(Ending.HANDED_BACK, error=str(LeaseLost()))
                renewed = tried
                self._save_log(lease, output)
            except Unavailable as error:
                if time.monotonic() - renewed > seconds:
                    return Outcome(Ending.SETBACK, error=str(error))
        if outcome := child.result():
            return outcome
        code = child.kill()
        if self.stopping.wait(0.2):  # a signal to all processes can end the warm one first
            return Outcome(Ending.HANDED_BACK)
        cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"status {code}"
        hint = " It may have run out of memory." if code == -signal.SIGKILL else ""
        return Outcome(Ending.FAILURE, error=f"The job's process ended with {cause}.{hint}")

    def _record(self, lease: Lease, outcome: Outcome) -> None:
        error = outcome.error and self._storable(outcome.error)
        ending = outcome.ending.value if outcome.ending else "done"
        log.info("Job %d %s%s", lease.job_id, ending, f": {error}" if error else "")
        with suppress(LeaseLost):
            if outcome.rebuild:
                leases.wait_for_rebuild(self.database, lease, outcome.rebuild, error or "")
            elif outcome.ending:
                leases.release(self.database, lease, outcome.ending, error)
            else:  # a training job has finished itself, along with its results
                leases.finish(self.database, lease, outcome.artifact)

    def _save_log(self, lease: Lease, output: Path) -> None:
        with output.open("rb") as file:
            if file.seek(max(output.stat().st_size - _LOG_BYTES, 0)):
                file.readline()  # half a line could hold half a password
            text = file.read().decode(errors="replace")
        save_log(self.database, lease.job_id, lease.token, self.name, self._storable(text))

    def _storable(self, text: str) -> str:
        return self.database.site.redact(text).replace("\0", "")
