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
from recli.shared.errors import RecliError, Unavailable
from recli.shared.registry import require
from recli.shared.site import Site
from recli.shared.store.database import OUTAGES, Database
from recli.worker.runtime.outcome import Outcome
from recli.worker.stages.context import InputLost, Job

log = logging.getLogger("recli")


def run(stage: str, lease: Lease, site: Site, device: str, threads: int, output: Path) -> Outcome:
    with output.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    logging.raiseExceptions = False
    log.setLevel(logging.INFO)
    logging.getLogger("optuna").setLevel(logging.WARNING)
    device = device if lease.spec.uses_gpu else "cpu"  # CUDA's context takes time and memory
    log.info("%s, on %s with %d thread(s)", lease.title, device, threads)
    try:
        require(lease.spec.plugins)  # its files may have changed since the worker started
        torch.set_num_threads(threads)
        if device != "cpu":
            torch.cuda.set_device(device)
        database = Database(site, keep_connections=False)
        job = Job(lease, database, torch.device(device))
        artifact = pkgutil.resolve_name(stage)(job, lease.spec)
        if job.computing_seconds:
            log.info("Computing took %.2f s", sum(job.computing_seconds))
        return Outcome(artifact=artifact)
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, RecliError))
        return outcome_of(error)


def outcome_of(error: Exception) -> Outcome:
    if isinstance(error, InputLost):
        return Outcome(Ending.SETBACK, error=str(error), rebuild=error.producer_key)
    if isinstance(error, LeaseLost):
        return Outcome(Ending.HANDED_BACK, error=str(error))
    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    is_outage = is_full or isinstance(error, (Unavailable, StorageInternalError, *OUTAGES))
    message = str(error)
    if isinstance(error, torch.OutOfMemoryError):
        message = "The GPU ran out of memory. Lower batch_size or hidden, or the worker's --slots."
    elif not isinstance(error, RecliError):
        message = "".join(traceback.format_exception_only(error)).strip()
    return Outcome(Ending.SETBACK if is_outage else Ending.FAILURE, error=message[:2000])
