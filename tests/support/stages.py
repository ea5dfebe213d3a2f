"""Whole jobs in the test's own process, which saves starting a worker."""

import pkgutil

import torch

from recli import Grid
from recli.orchestrator.analysis.results import read_results
from recli.orchestrator.planning.plan import plan_in
from recli.orchestrator.planning.storing import pending_jobs
from recli.orchestrator.planning.submission import submit
from recli.orchestrator.queue import leases
from recli.orchestrator.queue.shortage import make_room
from recli.shared.specs.grid import build_spec
from recli.shared.specs.jobs import TrainingJob
from recli.worker.stages import STAGES
from recli.worker.stages.context import Job
from recli.worker.training.loop import Diverged
from tests.support.grids import SMALL, claim, queued


def work_off(database):
    while queued(database):
        job = Job(claim(database), database, torch.device("cpu"))
        try:
            artifact = pkgutil.resolve_name(STAGES[job.lease.spec.kind])(job, job.lease.spec)
            if not isinstance(job.lease.spec, TrainingJob):  # a training job finishes itself
                leases.finish(database, job.lease, artifact)
        except torch.OutOfMemoryError:
            make_room(database, job.lease, "cpu", 8000, alone=True)
        except Diverged:
            leases.release(database, job.lease, leases.Ending.DIVERGED)


def planned(database, **flags):
    given = {
        name: value for name, value in (SMALL | {"seeds": 1} | flags).items() if value is not None
    }
    return plan_in(database, build_spec(given), lambda *_: None)


def results_of(database, **flags):
    plan = planned(database, **flags)
    grid = submit(database, plan, pending_jobs(database, plan))
    work_off(database)
    return [cell.row(grid) for cell in read_results(database, grid)]


def without_a_worker(monkeypatch):
    """A grid that is waited for is worked off in this process."""
    monkeypatch.setattr(Grid, "wait", lambda grid: work_off(grid._database) or grid)
