"""Whole jobs in the test's own process, which saves starting a worker."""

import pkgutil

import torch

from orchestrator import leases
from orchestrator.plan import plan_in
from orchestrator.results import read_results
from orchestrator.submission import pending_jobs, submit
from shared.spec import build_spec
from tests.support.grids import SMALL, claim, queued
from worker.stages import STAGES
from worker.stages.context import Job


def work_off(database):
    while queued(database):
        job = Job(claim(database), database, torch.device("cpu"))
        try:
            artifact = pkgutil.resolve_name(STAGES[job.lease.kind])(job)
            if not job.lease.payload.get("recipe"):  # a training job finishes itself
                leases.finish(database, job.lease, artifact)
        except torch.OutOfMemoryError:
            leases.release(database, job.lease, leases.Ending.FAILURE, "out of memory")


def planned(database, **flags):
    given = {
        name: value for name, value in (SMALL | {"seeds": 1} | flags).items() if value is not None
    }
    return plan_in(database, build_spec(given), lambda *_: None)


def results_of(database, **flags):
    plan = planned(database, **flags)
    grid = submit(database, plan, pending_jobs(database, plan))
    work_off(database)
    return read_results(database, grid)
