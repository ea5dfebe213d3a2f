"""The slots that would run a grid: the cluster's, or else this machine's."""

import shutil

from recli.orchestrator.planning.estimates import Workforce
from recli.orchestrator.queue.workers import cluster_workers
from recli.shared.resources import CPU
from recli.shared.states import Queue
from recli.shared.store.database import Database
from recli.worker.hardware.cards import gpu_numbers, probe, visible_ids, wanted_among
from recli.worker.runtime.slots import plan_slots


def workforce_of(database: Database) -> Workforce:
    site, threads = database.site, 1
    if site.broker_url:
        with database.read() as connection:
            trainers = [own for own in cluster_workers(connection) if own.serves(Queue.TRAIN)]
        if not (devices := [device for own in trainers for device in own.healthy_devices]):
            return Workforce(is_assumed=True)
    else:
        may_have_cards = shutil.which("nvidia-smi") and gpu_numbers(site.gpus) != []
        ids = visible_ids() if may_have_cards else []  # it loads torch
        cards = probe(ids, wanted_among(ids, site.gpus))
        given = (
            int(own) if own and own.isdecimal() else None for own in (site.slots, site.threads)
        )
        slots = plan_slots(cards, None, *given)
        devices, threads = slots.devices, slots.threads
    return Workforce(devices.count(CPU), len(devices) - devices.count(CPU), threads)
