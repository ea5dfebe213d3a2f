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

from celery import Celery, signals
from celery.exceptions import SecurityWarning

from recli.orchestrator.queue import workers
from recli.orchestrator.queue.broker import TASK, Broker, Offer
from recli.orchestrator.queue.lookup import unfinished_jobs
from recli.orchestrator.queue.studies import update_studies
from recli.shared.errors import InputError, Unavailable
from recli.shared.registry import OWN_LAYERS, installed
from recli.shared.resources import CPU, Ailment, gigabytes
from recli.shared.site import Site
from recli.shared.specs.jobs import EncodeJob, TrialJob
from recli.shared.specs.pipeline import Encoding
from recli.shared.states import Queue
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.store.backends import Bucket
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord, WorkerRecord
from recli.shared.store.schema import open_database
from recli.worker.runtime.forking import (
    BOW_MODULES,
    ENCODER_MODULES,
    PYG_MODULES,
    S3_MODULES,
    SEARCH_MODULES,
    warm_up,
)
from recli.worker.runtime.health import Health
from recli.worker.runtime.slots import choose_cards, plan_slots
from recli.worker.runtime.supervisor import Supervisor
from recli.worker.runtime.upkeep import Upkeep
from recli.worker.stages import STAGES

log = logging.getLogger("recli")

_CONNECT_SECONDS = 30
_CELERY = {
    "accept_content": ["json"],
    "task_ignore_result": True,
    # Leases do the retrying. With late acks, Redis would redeliver every long job.
    "task_acks_late": False,
    "worker_cancel_long_running_tasks_on_connection_loss": True,  # spares acknowledged jobs
    "worker_enable_remote_control": False,
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
    "broker_channel_error_retry": True,
}


@dataclass(frozen=True)
class WorkerOptions:
    queues: list[str] = field(default_factory=lambda: list(Queue))
    gpus: list[int] | None = None
    memory: int | None = None  # megabytes
    slots: int | None = None
    threads: int | None = None
    idle_seconds: float = math.inf
    only_grid_id: int | None = None


def serve(site: Site, options: WorkerOptions, stages: Mapping[str, str] = STAGES) -> None:
    """Take jobs until SIGTERM or Ctrl-C, which hand the running ones back."""
    if not site.broker_url:
        raise InputError(
            "`recli worker` joins a cluster: set RECLI_BROKER_URL and RECLI_DATABASE_URL. "
            "On one machine, `recli submit-grid` starts its own worker."
        )
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # until Celery takes the signal over
    database, broker, store = _connect(site, site.broker_url)
    libraries = _libraries_for(database, options) + S3_MODULES * isinstance(store.backend, Bucket)
    cards = choose_cards(warm_up(libraries), options.gpus)
    slots = plan_slots(cards, options.memory, options.slots, options.threads)
    health = Health(site.lease_seconds, slots.changed)
    for card in cards:
        if card.problem:
            health.fall_ill(Ailment(card.device, card.problem))

    host = socket.gethostname()
    name = f"{host}-{os.getpid()}-{uuid.uuid4().hex[:4]}"
    own = (options.queues, slots.devices, options.only_grid_id, slots.capacity)
    info = WorkerRecord(name, host, os.getpid(), *own, plugins=list(installed()))
    supervisor = Supervisor(name, database, slots, stages, health)
    celery_worker = _celery_worker(broker, supervisor)
    upkeep = Upkeep(supervisor, broker, info, options.idle_seconds)
    signals.worker_ready.connect(lambda **_: upkeep.start(), weak=False)
    log.info(
        "Worker %s takes %s, with %d slot(s) of %d thread(s) on %s, and %s for jobs.",
        *(name, ", ".join(options.queues), len(slots.devices), slots.threads),
        *(", ".join(sorted(set(slots.devices))), gigabytes(slots.capacity[CPU])),
    )
    log.info("Database: %s. Artifacts: %s.", database, store.backend)
    try:
        celery_worker.start()
    finally:
        supervisor.stopping.set()
        upkeep.join()
        if upkeep.refusal is None:
            with suppress(Unavailable):
                workers.retire(database, name)
                update_studies(database)
    if upkeep.refusal:
        raise upkeep.refusal


def _libraries_for(database: Database, options: WorkerOptions) -> list[str]:
    """Each is slow to import, in the warm process or else in every job that needs it."""
    if (only_grid_id := options.only_grid_id) is None:
        encodes, searches = (own.queue in options.queues for own in (EncodeJob, TrialJob))
        return ENCODER_MODULES * encodes + SEARCH_MODULES * searches
    with database.read() as connection:
        spec = GridRecord.one(connection, id=only_grid_id).spec
        encoders = unfinished_jobs(connection, only_grid_id, EncodeJob.kind)
    layers = [spec.get("set", {}).get("layer", "gcn")]
    layers += [name for key in ("vary", "search") for name in spec.get(key, {}).get("layer", ())]
    encodes = any(isinstance(own.spec_as(EncodeJob).features, Encoding) for own in encoders)
    encodes = encodes or "finetune" in spec.get("models", ())
    needs_pyg = any(own not in OWN_LAYERS for own in layers)
    searches = spec.get("trials", 0) != 0  # a parser's training has none
    bow = BOW_MODULES * ("bow" in spec.get("models", ()))
    return ENCODER_MODULES * encodes + PYG_MODULES * needs_pyg + SEARCH_MODULES * searches + bow


def _connect(site: Site, broker_url: str) -> tuple[Database, Broker, ArtifactStore]:
    """A node can start during a short outage, but a wrong setting must not keep it for ever."""
    deadline, has_warned = time.monotonic() + _CONNECT_SECONDS, False
    while True:
        try:
            database = open_database(site)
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


def _celery_worker(broker: Broker, supervisor: Supervisor) -> Any:
    # Celery would let the variables of a user's other application override ours.
    for variable in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[variable]
    app = Celery("recli", broker=broker.celery_url)
    app.conf.update(_CELERY, broker_transport_options=broker.transport_options)

    @app.task(name=TASK, shared=False)
    def run_job(*offer: Any) -> None:
        supervisor.run_job(Offer(*offer))

    signals.worker_shutting_down.connect(lambda **_: supervisor.stopping.set(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps our handlers
    warnings.simplefilter("ignore", SecurityWarning)  # about root and pickle; we accept JSON only
    return app.Worker(
        hostname=f"recli@{supervisor.name}",
        queues=[supervisor.name],
        pool="threads",
        concurrency=len(supervisor.slots.devices) + 1,  # one to turn stale offers away
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
