"""A worker's duties beside its jobs: ask for work, say how it is, and know when to stop.

One worker at a time has the lead. It also hands out the jobs, and takes back those of the lost.
"""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from recli.orchestrator.queue import workers
from recli.orchestrator.queue.broker import TERM_SECONDS, Broker, Vacancy
from recli.orchestrator.queue.dispatcher import Dispatcher
from recli.orchestrator.queue.reconciler import reconcile
from recli.orchestrator.queue.transitions import Backlog, read_backlog
from recli.shared.errors import RecliError, Unavailable
from recli.shared.resources import WHOLE_WORKER, Ailment, split_lane
from recli.shared.states import JobState
from recli.shared.store.records import WorkerRecord
from recli.shared.store.schema import SchemaMismatch, check_schema
from recli.worker.runtime.attempt import RENEWALS_PER_LEASE
from recli.worker.runtime.supervisor import Supervisor

log = logging.getLogger("recli")

_LONGEST_ROUND = 5.0


class Upkeep:
    def __init__(
        self, supervisor: Supervisor, broker: Broker, info: WorkerRecord, idle_seconds: float
    ) -> None:
        self._supervisor, self._broker, self._info = supervisor, broker, info
        self._database, self._stopping = supervisor.database, supervisor.stopping
        self._dispatcher = Dispatcher(self._database, broker, info.only_grid_id)
        self._idle_seconds, self._needed_at = idle_seconds, time.monotonic()
        self._lease = self._database.site.lease_seconds
        self._round_seconds = min(self._lease / RENEWALS_PER_LEASE, _LONGEST_ROUND)
        self._round_seconds = min(self._round_seconds, max(idle_seconds / 2, 0.5))
        self._round_at, self._announced = -self._lease, info
        self._asked_at, self._has_lead, self._told = time.monotonic(), False, set[str]()
        self._no_broker: list[Ailment] = []
        duties = (self._ask, self._report, self._dispatch, self._reconcile)
        self._threads = [
            threading.Thread(target=self._repeat, args=[duty], daemon=True) for duty in duties
        ]
        self.refusal: SchemaMismatch | None = None

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def join(self) -> None:
        """So that it does not announce a worker that has left."""
        if (reporter := self._threads[1]).is_alive():
            reporter.join(5)

    def _repeat(self, duty: Callable[[], None]) -> None:
        last_problem = ""
        while not self._stopping.is_set():
            try:
                duty()
                last_problem = ""
            except SchemaMismatch as error:
                self.refusal = error
                self._stop_worker()
            except Exception as error:
                if str(error) != last_problem:
                    log.warning("%s", error, exc_info=not isinstance(error, RecliError))
                last_problem = str(error)
                # A leader that cannot do its work lets its term run out.
                self._stopping.wait(TERM_SECONDS + 1 if duty == self._dispatch else 1)

    def _now(self, for_asking: bool = False) -> WorkerRecord:
        health = self._supervisor.health
        ailments = health.ailments(for_asking) + ([] if for_asking else self._no_broker)
        return replace(self._info, ailments=ailments, failing=health.failing)

    def _ask(self) -> None:
        slots = self._supervisor.slots
        slots.changed.clear()
        me = self._now(for_asking=True)
        try:
            self._broker.ask(Vacancy(me, *slots.vacant(me.healthy_devices)))
        except Unavailable as error:
            if time.monotonic() - self._asked_at > self._lease:  # or retries would wait for it
                self._no_broker = [Ailment(WHOLE_WORKER, str(error))]
            raise
        self._asked_at, self._no_broker = time.monotonic(), []
        slots.changed.wait(1)

    def _dispatch(self) -> None:
        self._has_lead = False
        while not self._stopping.is_set() and self._broker.lead(self._info.name):
            self._has_lead = True
            self._dispatcher.dispatch(wait=True)
            time.sleep(0.02)  # so that jobs which end together share one round
        self._has_lead = False
        self._stopping.wait(1)

    def _reconcile(self) -> None:
        if self._has_lead:
            reconcile(self._database)
        self._stopping.wait(1)

    def _report(self) -> None:
        """A round costs three statements, however many workers and jobs there are."""
        health, is_due = self._supervisor.health, time.monotonic() >= self._round_at
        if is_due:
            with self._database.read() as connection:
                check_schema(connection)
                backlog = read_backlog(connection)
            self._round_at = time.monotonic() + self._round_seconds
            suspects = health.suspects
            health.judge(workers.verdicts(self._database, suspects, self._info.name))
        if (me := self._now()) != self._announced or is_due:
            workers.announce(self._database, me, self._lease)
            self._announced = me
        if is_due:
            own = [row for row in backlog if self._info.only_grid_id in (None, row.grid_id)]
            self._explain(own)
            self._stop_if_idle([row for row in own if row.code == self._info.code])
        self._stopping.wait(0.2)

    def _explain(self, backlog: list[Backlog]) -> None:
        for row in backlog:
            if row.code != self._info.code:
                reason = (
                    f"{row.name}: it was submitted with recli {row.code}, and this worker runs "
                    f"{self._info.code}. Install the same version on both."
                )
            elif split_lane(row.queue)[0] in self._info.queues and not self._info.serves(row.queue):
                reason = f"the queue {row.queue!r}: this worker lacks a plug-in."
            else:
                continue
            if reason not in self._told:
                self._told.add(reason)
                log.warning("Taking no job of %s", reason)

    def _stop_if_idle(self, backlog: list[Backlog]) -> None:
        """Waiting jobs are a reason to stay only while something runs that could release them."""
        ours = {row.state for row in backlog if self._info.serves(row.queue)}
        anything_runs = any(row.state == JobState.RUNNING for row in backlog)
        if (
            not self._supervisor.slots.is_idle
            or JobState.QUEUED in ours
            or (JobState.WAITING in ours and anything_runs)
        ):
            self._needed_at = time.monotonic()
        elif time.monotonic() - self._needed_at >= self._idle_seconds:
            log.info("No work for %g s.", self._idle_seconds)
            self._stop_worker()

    def _stop_worker(self) -> None:
        self._stopping.set()
        os.kill(os.getpid(), signal.SIGTERM)
