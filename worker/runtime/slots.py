"""How a machine's cores and GPUs are shared out among jobs."""

import os
from dataclasses import dataclass

import psutil

from recli.shared.errors import InputError

_MEMORY_PER_SLOT = 2.5 * 2**30
_SLOTS_PER_GPU = 2  # one job leaves a GPU idle while it prepares its batches


@dataclass(frozen=True)
class Slots:
    devices: list[str]  # one for each slot
    threads: int  # of each slot


def usable_cores() -> int:
    """Physical cores, and no more than a scheduler has granted."""
    physical = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return (
        min(physical, len(os.sched_getaffinity(0)))
        if hasattr(os, "sched_getaffinity")
        else physical
    )


def plan_slots(
    gpus_found: int, gpus: list[int] | None, slots: int | None, threads: int | None
) -> Slots:
    """`None` leaves a choice to the machine, and an empty list of GPUs means the CPU."""
    chosen = list(range(gpus_found)) if gpus is None else gpus
    for gpu in chosen:
        if gpu >= gpus_found:
            raise InputError(
                f"There is no GPU {gpu}: PyTorch finds {gpus_found} here, numbered from 0. "
                "Change --gpus, or leave it out."
            )
    cores = usable_cores()
    if slots is None:
        fit = max(int(psutil.virtual_memory().total // _MEMORY_PER_SLOT), 1)
        slots = min(max(cores // (threads or 1), 1), fit)
        if chosen:
            slots = max(min(slots, _SLOTS_PER_GPU * len(chosen)), len(chosen))
    devices = [f"cuda:{chosen[slot % len(chosen)]}" if chosen else "cpu" for slot in range(slots)]
    return Slots(devices, threads or max(cores // slots, 1))
