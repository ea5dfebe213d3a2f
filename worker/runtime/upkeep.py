"""A worker's duties beside its jobs: say that it is alive, reconcile, and know when to stop."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable

from recli.orchestrator.queue import workers
from recli.orchestrator.queue.broker import Broker
from recli.orchestrator.queue.reconciler import dispatch, reconcile
from recli.orchestrator.queue.transitions import Backlog, read_backlog
from recli.shared.errors import RecliError
from recli.shared.states import JobState, Queue
from recli.shared.store.records import WorkerRecord
from recli.shared.store.schema import SchemaMismatch, check_schema
from recli.worker.runtime.supervisor import Supervisor

log = logging.getLogger("recli")

_ROUND_SECONDS = 1.0


class Upkeep(threading.Thread):
    def __init__(
        self,
        supervisor: Supervisor,
        broker: Broker,
        info: WorkerRecord,
        idle_seconds: float,
        listen: Callable[[str], object],
    ) -> None:
        super().__init__(daemon=True)
        self._supervisor, self._broker, self._info = supervisor, broker, info
        self._database = supervisor.database
        self._idle_seconds, self._needed_at = idle_seconds, time.monotonic()
        self._listen, self._foreign_lanes, self._foreign_grids = listen, set[str](), set[str]()
        self.refusal: SchemaMismatch | None = None

    def run(self) -> None:
        next_round, last_problem = 0.0, ""
        while not self._supervisor.stopping.is_set():
            self._supervisor.changed.clear()
            try:
                if time.monotonic() >= next_round:
                    next_round = time.monotonic() + _ROUND_SECONDS
                    self._round()
                    last_problem = ""
                else:
                    dispatch(self._database, self._broker, self._info.only_grid_id)
            except SchemaMismatch as error:
                self.refusal = error
                self._stop_worker()
            except Exception as error:
                if str(error) != last_problem:
                    log.warning("%s", error, exc_info=not isinstance(error, RecliError))
                last_problem = str(error)
            time.sleep(0.05)  # so that jobs which end together share one dispatch
            self._supervisor.changed.wait(max(next_round - time.monotonic(), 0))

    def _round(self) -> None:
        with self._database.read() as connection:
            check_schema(connection)
            backlog = read_backlog(connection)
        workers.announce(self._database, self._info, self._database.site.lease_seconds)
        backlog = [row for row in backlog if self._info.only_grid_id in (None, row.grid_id)]
        for row in backlog:
            if row.code != self._info.code and row.name not in self._foreign_grids:
                self._foreign_grids.add(row.name)
                log.warning(
                    "Taking no job of %s: it was submitted with recli %s, and this worker runs %s. "
                    "Install the same version on both.",
                    *(row.name, row.code, self._info.code),
                )
        for lane in {row.queue for row in backlog} - {*Queue} - self._foreign_lanes:
            if self._info.serves(lane):
                self._listen(lane)  # in every round, because an outage can lose the request
            elif lane.split()[0] in self._info.queues:
                self._foreign_lanes.add(lane)
                log.warning("Taking no job of the queue %r: this worker lacks a plug-in.", lane)
        self._stop_if_idle([row for row in backlog if row.code == self._info.code])
        reconcile(self._database, self._broker, self._info.only_grid_id)

    def _stop_if_idle(self, backlog: list[Backlog]) -> None:
        """Waiting jobs are a reason to stay only while something runs that could release them."""
        ours = {row.state for row in backlog if self._info.serves(row.queue)}
        anything_runs = any(row.state == JobState.RUNNING for row in backlog)
        if (
            not self._supervisor.is_idle
            or JobState.QUEUED in ours
            or (JobState.WAITING in ours and anything_runs)
        ):
            self._needed_at = time.monotonic()
        elif time.monotonic() - self._needed_at >= self._idle_seconds:
            log.info("No work for %g s.", self._idle_seconds)
            self._stop_worker()

    def _stop_worker(self) -> None:
        self._supervisor.stopping.set()
        os.kill(os.getpid(), signal.SIGTERM)
