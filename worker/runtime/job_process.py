"""Runs one job, in a process of its own."""

import errno
import logging
import os
import pkgutil
import sys
import traceback
from pathlib import Path

import torch
from optuna.exceptions import StorageInternalError

from recli.orchestrator.queue.leases import Ending, Lease, LeaseLost
from recli.shared import pulse
from recli.shared.errors import RecliError, Unavailable
from recli.shared.registry import require
from recli.shared.resources import CPU
from recli.shared.site import Site
from recli.shared.store.database import OUTAGES, Database
from recli.worker.hardware.kernel import check_product
from recli.worker.runtime.outcome import Outcome
from recli.worker.stages.context import InputLost, Job
from recli.worker.training.loop import Diverged

log = logging.getLogger("recli")

_FULL = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT)))
# CUDA's own libraries and torch's allocator for the CPU raise plain errors.
_CARD_IS_FULL = ("CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "CUDNN_STATUS_ALLOC")
_HOST_IS_FULL = ("DefaultCPUAllocator", "std::bad_alloc", os.strerror(errno.ENOMEM))


class _Beats(logging.Handler):
    def emit(self, _: logging.LogRecord) -> None:
        pulse.beat()


def run(stage: str, lease: Lease, site: Site, slot: str, threads: int, output: Path) -> Outcome:
    device = begin(slot, threads, output)
    log.info("%s, on %s with %d thread(s)", lease.title, slot, threads)
    try:
        require(lease.spec.plugins)  # its files may have changed since the worker started
        if slot != CPU:
            check_product(device)
        job = Job(lease, Database(site, keep_connections=False), device, slot)
        job.store.check_mark()
        artifact = pkgutil.resolve_name(stage)(job, lease.spec)
        if job.computing_seconds:
            log.info("Computing took %.2f s", sum(job.computing_seconds))
        return Outcome(artifact=artifact)
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, RecliError | Diverged))
        return outcome_of(error, slot)


def begin(slot: str, threads: int, output: Path) -> torch.device:
    """Sets this process up, and returns the slot's device as it sees it."""
    with output.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    logging.raiseExceptions = False
    log.setLevel(logging.INFO)
    logging.getLogger("optuna").setLevel(logging.WARNING)
    # To wait for another slot's download is no hang. The lock logs each of its tries.
    locks = logging.getLogger("filelock")
    locks.setLevel(logging.DEBUG)
    locks.propagate = False
    for logger in (log, locks):
        logger.addHandler(_Beats())
    torch.set_num_threads(threads)
    return torch.device(CPU if slot == CPU else "cuda:0")


def describe(error: Exception) -> str:
    lines = (
        [str(error)] if isinstance(error, RecliError) else traceback.format_exception_only(error)
    )
    return "".join(lines).strip()[:2000]


def outcome_of(error: Exception, slot: str) -> Outcome:
    message = describe(error)
    if isinstance(error, InputLost):
        return Outcome(Ending.SETBACK, error=message, rebuild=error.producer_key)
    if isinstance(error, LeaseLost):
        return Outcome(Ending.HANDED_BACK, error=message)
    if isinstance(error, Diverged):
        return Outcome(Ending.DIVERGED, error=str(error))
    if isinstance(error, torch.OutOfMemoryError) or any(s in message for s in _CARD_IS_FULL):
        return Outcome(Ending.OUT_OF_MEMORY, error=message, short_of=slot)
    if isinstance(error, MemoryError) or any(sign in message for sign in _HOST_IS_FULL):
        return Outcome(Ending.OUT_OF_MEMORY, error=message)
    is_full = any(sign in message for sign in _FULL)
    is_outage = is_full or isinstance(error, (Unavailable, StorageInternalError, *OUTAGES))
    ending = Ending.SETBACK if is_outage else Ending.FAILURE
    return Outcome(ending, error=message, has_filled_disk=is_full)
