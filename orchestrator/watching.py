"""Seeing a grid through to its end."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from recli.orchestrator.embedded.services import embedded_services
from recli.orchestrator.queue.broker import Broker
from recli.orchestrator.queue.progress import Progress, read_progress
from recli.orchestrator.queue.reconciler import reconcile
from recli.orchestrator.queue.workers import forget_dead_neighbours
from recli.shared.errors import InputError, Unavailable
from recli.shared.states import JobState
from recli.shared.store.database import Database

log = logging.getLogger("recli")

_POLL_SECONDS = 0.5

Show = Callable[[Progress], None]


def run_grid(database: Database, grid_id: int, show: Show) -> Progress:
    """Follow the cluster's work, or without a cluster do the work on this machine."""
    if database.site.broker_url:
        return watch_cluster(database, grid_id, show)

    def show_if_served(progress: Progress) -> None:
        show(progress)
        own = [worker for worker in progress.workers if worker.only_grid_id == grid_id]
        if lacking := [lane for lane in progress.unserved if own and " " in lane]:
            raise InputError(
                f"The local worker lacks the plug-in {lacking[0].partition(' ')[2]}, or it has "
                "changed. Install it as it was, or submit the grid again."
            )

    with embedded_services(database, grid_id) as keep_up:
        forget_dead_neighbours(database)  # or one that was killed earlier would count
        return _watch(database, grid_id, show_if_served, keep_up)


def watch_cluster(database: Database, grid_id: int, show: Show) -> Progress:
    """Follow work that other processes do, and reconcile if there is a broker to do it with."""
    if url := database.site.broker_url:
        broker = Broker(url, database)
        return _watch(database, grid_id, show, lambda: reconcile(database, broker))
    return _watch(database, grid_id, show, lambda: None)


def _watch(database: Database, grid_id: int, show: Show, keep_up: Callable[[], None]) -> Progress:
    """Report progress until the grid ends. An outage is waited out."""
    outage = False
    while True:
        try:
            progress = read_progress(database, grid_id)
            show(replace(progress, seconds_left=None) if outage else progress)
            if progress.state != JobState.RUNNING:
                return progress
            keep_up()
            outage = False
        except Unavailable as error:
            if not outage:
                log.warning("%s\nWaiting for it to come back.", error)
            outage = True
        time.sleep(_POLL_SECONDS)
