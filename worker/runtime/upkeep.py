"""A worker's duties beside its jobs: ask for work, say how it is, and know when to stop.

One worker at a time has the lead. It also hands out the jobs, and takes back those of the lost.
"""

import logging
import math
import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from recli.orchestrator.queue import workers
from recli.orchestrator.queue.broker import TERM_SECONDS, Broker, Vacancy
from recli.orchestrator.queue.dispatcher import Dispatcher, can_take_any, lanes_for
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
        self._announced = info
        self._asked_at, self._has_lead, self._told = time.monotonic(), False, set[str]()
        self._has_asked, self._has_news = False, threading.Event()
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
        self._has_news.set()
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
        if slots.changed.is_set():  # a job has begun or ended
            self._needed_at = time.monotonic()
        slots.changed.clear()
        me = self._now(for_asking=True)
        vacancy = Vacancy(me, *slots.vacant(me.healthy_devices))
        if self._now() != self._announced:
            self._has_news.set()
        try:
            if vacancy.slots or self._has_asked:
                self._broker.ask(vacancy)
        except Unavailable as error:
            if time.monotonic() - self._asked_at > self._lease:  # or retries would wait for it
                self._no_broker = [Ailment(WHOLE_WORKER, str(error))]
            raise
        self._asked_at, self._has_asked, self._no_broker = time.monotonic(), bool(vacancy.slots), []
        slots.changed.wait(1)

    def _dispatch(self) -> None:
        self._has_lead = False
        while not self._stopping.is_set() and self._broker.lead(self._info.name):
            self._has_lead = True
            self._dispatcher.dispatch(wait=True)
            time.sleep(0.02)  # so that jobs which end together share one round
        self._has_lead = False
        self._stopping.wait(1 if self._has_asked else self._round_seconds)

    def _reconcile(self) -> None:
        if self._has_lead:
            reconcile(self._database)
        self._stopping.wait(1)

    def _report(self) -> None:
        """A round costs the same, however many workers and jobs there are."""
        health, backlog = self._supervisor.health, None
        self._has_news.clear()
        with self._database.read() as connection:
            check_schema(connection)
            if self._supervisor.slots.is_idle:
                backlog = read_backlog(connection, self._info.only_grid_id)
        health.judge(workers.verdicts(self._database, health.suspects, self._info.name))
        workers.announce(self._database, me := self._now(), self._lease)
        self._announced = me
        self._explain(backlog or [])
        if backlog is None or self._idle_seconds == math.inf or self._is_needed(backlog):
            self._needed_at = time.monotonic()
        elif time.monotonic() - self._needed_at >= self._idle_seconds:
            log.info("No work for %g s.", self._idle_seconds)
            self._stop_worker()
        self._has_news.wait(self._round_seconds)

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

    def _is_needed(self, backlog: list[Backlog]) -> bool:
        """Waiting jobs are a reason to stay only while something runs that could release them."""
        me = self._now()
        is_any_running = any(
            row.state == JobState.RUNNING and row.code == me.code for row in backlog
        )
        if is_any_running and me.healthy_devices and lanes_for(me, backlog, JobState.WAITING):
            return True
        with self._database.read() as connection:
            is_wanted = can_take_any(connection, [me], backlog)
        return is_wanted or not self._supervisor.slots.is_idle  # it may have just taken that job

    def _stop_worker(self) -> None:
        self._stopping.set()
        os.kill(os.getpid(), signal.SIGTERM)
