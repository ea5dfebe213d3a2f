"""The Celery worker. Each of its threads supervises one slot."""

import logging
import math
import os
import signal
import socket
import time
import uuid
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning

from orchestrator import workers
from orchestrator.broker import TASK, Broker
from orchestrator.studies import update_studies
from shared.catalog import QUEUES
from shared.errors import InputError, Unavailable
from shared.settings import Settings
from shared.store.artifacts import ArtifactStore
from shared.store.database import Database
from shared.store.schema import open_database
from worker.forking import warm_up
from worker.slots import plan_slots
from worker.stages import STAGES
from worker.supervisor import Supervisor
from worker.upkeep import Upkeep

log = logging.getLogger("recli")

_CONNECT_SECONDS = 30


@dataclass(frozen=True)
class WorkerOptions:
    queues: list[str] = field(default_factory=lambda: list(QUEUES))
    gpus: list[int] | None = None
    slots: int | None = None
    threads: int | None = None
    idle_seconds: float = math.inf
    only_grid_id: int | None = None


def serve(settings: Settings, options: WorkerOptions, stages: Mapping[str, str] = STAGES) -> None:
    """Take jobs until SIGTERM or Ctrl-C, which hand the running ones back."""
    if not settings.broker_url:
        raise InputError(
            "`recli worker` joins a cluster: set RECLI_BROKER_URL and RECLI_DATABASE_URL. "
            "On one machine, `recli submit-grid` starts its own worker."
        )
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # until Celery takes the signal over
    database, broker, store = _connect(settings, settings.broker_url)
    slots = plan_slots(warm_up(), options.gpus, options.slots, options.threads)

    host = socket.gethostname()
    name = f"{host}-{os.getpid()}-{uuid.uuid4().hex[:4]}"
    info = workers.WorkerInfo(
        name, host, os.getpid(), options.queues, slots.devices, options.only_grid_id
    )
    supervisor = Supervisor(name, database, slots, stages)
    upkeep = Upkeep(supervisor, broker, info, options.idle_seconds)
    log.info(
        "Worker %s takes %s, with %d slot(s) of %d thread(s) on %s.",
        *(name, ", ".join(options.queues), len(slots.devices), slots.threads),
        ", ".join(sorted(set(slots.devices))),
    )
    log.info("Database: %s. Artifacts: %s.", database, store.backend)
    try:
        _consume(broker, supervisor, upkeep, options.queues)
    finally:
        supervisor.stopping.set()
        if upkeep.is_alive():
            upkeep.join(5)
        if upkeep.refusal is None:
            with suppress(Unavailable):
                workers.retire(database, name)
                update_studies(database)
    if upkeep.refusal:
        raise upkeep.refusal


def _connect(settings: Settings, broker_url: str) -> tuple[Database, Broker, ArtifactStore]:
    """A node can start during a short outage, but a wrong setting must not keep it for ever."""
    deadline, has_warned = time.monotonic() + _CONNECT_SECONDS, False
    while True:
        try:
            database = open_database(settings)
            broker, store = Broker(broker_url, database), ArtifactStore(database)
            broker.ping()
            store.check()
            return database, broker, store
        except Unavailable as error:
            if time.monotonic() > deadline:
                raise
            if not has_warned:
                log.warning("%s\nTrying again for %d s.", error, _CONNECT_SECONDS)
            has_warned = True
            time.sleep(1)


def _consume(broker: Broker, supervisor: Supervisor, upkeep: Upkeep, queues: list[str]) -> None:
    @broker.app.task(name=TASK, shared=False)
    def run_job(job_id: int) -> None:
        supervisor.run_job(job_id)

    @signals.worker_ready.connect(weak=False)
    def start_upkeep(**_: Any) -> None:
        upkeep.start()

    @signals.task_postrun.connect(weak=False)
    def ask_for_next_job(**_: Any) -> None:
        # Celery's loop would notice the free slot only at its next timer, up to a second later.
        if hub := celery_worker.hub:
            hub.call_soon(hub.call_later, 0.01, lambda: None)

    signals.worker_shutting_down.connect(lambda **_: supervisor.stopping.set(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps our handlers
    warnings.simplefilter("ignore", SecurityWarning)  # about root and pickle; we accept JSON only
    celery_worker = broker.app.Worker(
        hostname=f"recli@{supervisor.name}",
        queues=queues,
        pool="threads",
        concurrency=len(supervisor.slots.devices),
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    celery_worker.start()
