"""ASHA against training the same trials to the end.

The regret is how much higher the best dev score would then have been. TPE's draws are held fixed.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from typing import Any

import click
import numpy as np
import sqlalchemy as sa
import torch

from recli.cli.views.formats import print_rows
from recli.orchestrator.queue.leases import Lease
from recli.orchestrator.queue.lookup import find_recipe
from recli.shared.site import Site
from recli.shared.specs.jobs import JobSpec, TrialJob
from recli.shared.store.database import Database
from recli.shared.store.records import CellRecord, GridRecord
from recli.shared.store.tables import cell, epoch, grid_job, job, run
from recli.worker.runtime.job_environment import JOB_ENVIRONMENT
from recli.worker.runtime.slots import usable_cores
from recli.worker.stages.context import Job
from recli.worker.stages.evaluation import Evaluation
from recli.worker.stages.loading import trainer_for
from recli.worker.training.loop import Diverged


def print_pruning(database: Database, grid: GridRecord, retrain: int) -> None:
    """`retrain` cells are drawn at random, with a fixed seed."""
    seconds = sa.select(sa.func.sum(epoch.c.train_seconds)).where(epoch.c.run_id == run.c.id)
    with database.read() as connection:
        trials = connection.execute(
            sa.select(
                run, job.c.payload, grid_job.c.cell_id, seconds.scalar_subquery().label("spent")
            )
            .select_from(grid_job.join(job).join(run))
            .where(grid_job.c.grid_id == grid.id, run.c.kind == "trial", run.c.epochs > 0)
        ).all()
        cells = connection.execute(sa.select(cell).filter_by(grid_id=grid.id).order_by("id")).all()
    pruned = [trial for trial in trials if trial.state == "pruned"]
    spent = sum(trial.spent for trial in trials)
    whole = sum(trial.spent / trial.epochs * trial.params.get("epochs", 1) for trial in trials)
    click.echo(
        f"\nASHA pruned {len(pruned)} of {len(trials)} trials. Their epochs took {spent:,.0f} s, "
        f"and at the same pace all epochs would take {whole:,.0f} s: {1 - spent / whole:.0%} saved."
    )

    drawn = np.random.default_rng(0).permutation(len(cells))[:retrain]
    chosen = [cells[n] for n in sorted(drawn.tolist())]
    os.environ.update(JOB_ENVIRONMENT)
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        ends = {
            trial.id: pool.submit(
                _train_to_the_end, TrialJob(**trial.payload).recipe, trial.params, trial.seed
            )
            for trial in pruned
            if trial.cell_id in {row.id for row in chosen}
        }
    rows = []
    for row in chosen:
        own = [trial for trial in trials if trial.cell_id == row.id]
        kept = max(trial.dev_score for trial in own if trial.state == "complete")
        others = [ends[trial.id].result() for trial in own if trial.id in ends]
        best = max(others, default=0)
        scores = (f"{score:.4f}" for score in (kept, best, max(best - kept, 0)))
        rows.append([CellRecord.of(row).name, len(others), *scores])
    print_rows(["cell", "pruned", "the best kept", "the best pruned, at its end", "regret"], rows)


def _train_to_the_end(recipe_key: str, params: dict[str, Any], seed: int) -> float:
    torch.set_num_threads(1)
    database = Database(Site.from_environment())
    recipe, lease = find_recipe(database, recipe_key), Lease(0, 0, "", JobSpec())
    reader = Job(lease, database, torch.device("cpu"))
    trainer = trainer_for(reader, recipe, Evaluation(database, recipe), params, seed)
    best = 0.0
    with suppress(Diverged):
        for done in trainer.epochs():
            best = max(best, done.dev_score)
    return best
