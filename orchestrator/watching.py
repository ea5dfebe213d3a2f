"""Seeing a grid through to its end."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from recli.orchestrator.embedded.services import embedded_services
from recli.orchestrator.queue.broker import Broker
from recli.orchestrator.queue.dispatcher import can_take_any
from recli.orchestrator.queue.obstacles import obstacles
from recli.orchestrator.queue.progress import Progress, read_progress
from recli.orchestrator.queue.reconciler import reconcile
from recli.orchestrator.queue.transitions import read_backlog
from recli.orchestrator.queue.workers import forget_dead_neighbours
from recli.shared.errors import InputError, Unavailable
from recli.shared.resources import split_lane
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
        lacking = [lane for lane in progress.unserved if own and not own[0].serves(lane)]
        if plugins := [name for lane in lacking for name in split_lane(lane)[1]]:
            raise InputError(
                f"The local worker lacks the plug-in {plugins[0]}, or it has changed. "
                "Install it as it was, or submit the grid again."
            )
        if own and _is_stuck(database, grid_id, progress):
            lines = ["The grid cannot go on here.", *obstacles(progress)]
            raise InputError("\n".join([*lines, "Then run the same command to resume."]))

    with embedded_services(database, grid_id) as keep_up:
        forget_dead_neighbours(database)  # or one that was killed earlier would count
        return _watch(database, grid_id, show_if_served, lambda _: keep_up())


def watch_cluster(database: Database, grid_id: int, show: Show) -> Progress:
    """Follow work that other processes do. While there is no worker, reconcile in their place."""
    broker = Broker(url, database) if (url := database.site.broker_url) else None

    def keep_up(progress: Progress) -> None:
        if broker:
            broker.ping()
            if not progress.workers:
                reconcile(database)

    return _watch(database, grid_id, show, keep_up)


def _is_stuck(database: Database, grid_id: int, progress: Progress) -> bool:
    """Whether nothing runs, and no worker can take any queued job."""
    if progress.running or not (progress.unserved or progress.too_large):
        return False
    with database.read() as connection:
        backlog = read_backlog(connection, grid_id)
        if can_take_any(connection, progress.workers, backlog):
            return False
    return read_progress(database, grid_id).counts == progress.counts  # none began meanwhile


def _watch(database: Database, grid_id: int, show: Show, keep_up: Show) -> Progress:
    """Report progress until the grid ends. An outage is waited out."""
    outage = False
    while True:
        try:
            progress = read_progress(database, grid_id)
            show(replace(progress, seconds_left=None) if outage else progress)
            if progress.state != JobState.RUNNING:
                return progress
            keep_up(progress)
            outage = False
        except Unavailable as error:
            if not outage:
                log.warning("%s\nWaiting for it to come back.", error)
            outage = True
        time.sleep(_POLL_SECONDS)
