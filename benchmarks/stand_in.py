"""A real worker, whose jobs only sleep and write what a final run writes.

They run in threads, so that a small machine can hold a hundred workers.
"""

import os
import threading
import time
from functools import cache, partial
from multiprocessing.sharedctypes import SynchronizedArray
from typing import Any

import sqlalchemy as sa

from recli.orchestrator.queue.leases import Lease
from recli.orchestrator.queue.runs import RunWriter, SplitResult, open_final
from recli.shared.metrics import score
from recli.shared.site import Site
from recli.shared.specs.jobs import FinalJob
from recli.shared.states import RunState
from recli.shared.store.database import STATE_LOCK, Database
from recli.worker.runtime import app, attempt
from recli.worker.runtime.outcome import Outcome

COUNTS = ("statements", "connections", "held", "waited")

_EPOCHS, _PREDICTIONS = 10, 500


# A real job builds its SQL anew, on a machine of its own. Here all workers share the cores.
_jobs_database = cache(partial(Database, keep_connections=False))


class SleepingChild:
    seconds = 0.0

    def __init__(self, _: str, __: str, ___: str, lease: Lease, site: Site, *____: Any) -> None:
        self.pid, self.beats = os.getpid(), 0
        self.result: Outcome | None = None
        self._thread = threading.Thread(target=self._run, args=(lease, site), daemon=True)
        self._thread.start()

    def __enter__(self) -> "SleepingChild":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def wait(self, seconds: float) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _run(self, lease: Lease, site: Site) -> None:
        if isinstance(lease.spec, FinalJob):
            database = _jobs_database(site)
            open_final(database, lease, lease.key, {"epochs": _EPOCHS})
            writer = RunWriter(database, lease)
            for number in range(1, _EPOCHS + 1):
                time.sleep(self.seconds / _EPOCHS)
                self.beats += 1
                writer.add_epoch(number, train_loss=1, dev_score=0.5, train_seconds=1)
            row = {"gold": "a", "predicted": "a", "confidence": 1}
            rows = [row | {"example_id": str(n)} for n in range(_PREDICTIONS)]
            results = {"test": SplitResult(score(["a"], ["a"], None), rows)}
            writer.finish(RunState.COMPLETE, results, dev_score=0.5, test_score=0.5)
        self.result = Outcome()


def serve(seconds: float, totals: SynchronizedArray) -> None:
    """Adds to `totals`, in the order of `COUNTS`."""
    SleepingChild.seconds = seconds
    vars(attempt)["Child"], vars(app)["warm_up"] = SleepingChild, lambda _: []
    count_into(totals)
    app.serve(Site.from_environment(), app.WorkerOptions(gpus=[], slots=1))


def count_into(totals: SynchronizedArray) -> None:
    def add(name: str, amount: float) -> None:
        with totals.get_lock():
            totals[COUNTS.index(name)] += amount

    @sa.event.listens_for(sa.Engine, "before_cursor_execute")
    def before(connection: sa.Connection, *_: Any) -> None:
        connection.info["began"] = time.perf_counter()

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def after(connection: sa.Connection, _: Any, text: str, values: Any, *__: Any) -> None:
        add("statements", 1)
        if "pg_advisory" in text:
            add("waited", time.perf_counter() - connection.info["began"])
            if STATE_LOCK in values.values():
                connection.info["locked"] = time.perf_counter()

    @sa.event.listens_for(sa.Pool, "reset")  # after the commit
    def released(_: Any, record: Any, __: Any) -> None:
        if locked := record.info.pop("locked", None):
            add("held", time.perf_counter() - locked)

    sa.event.listen(sa.Pool, "connect", lambda *_: add("connections", 1))
