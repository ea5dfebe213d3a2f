"""A finished job's stage, run again in a command's own process. It changes no result."""

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
import torch

from recli.orchestrator.analysis.lineage import Lineage
from recli.orchestrator.queue.leases import Lease
from recli.shared.arrays import Artifact
from recli.shared.registry import require
from recli.shared.specs.jobs import JobSpec
from recli.shared.store.database import Database
from recli.shared.store.records import JobRecord
from recli.shared.store.tables import prediction
from recli.worker.inputs.devices import default_device
from recli.worker.stages import STAGES
from recli.worker.stages.context import Job
from recli.worker.stages.evaluation import Evaluation
from recli.worker.stages.loading import trainer_for
from recli.worker.stages.train import results_of, save_weights

Outputs = Callable[[str], Artifact]  # by their jobs' keys


@dataclass(frozen=True, kw_only=True)
class _LocalJob(Job):
    output: Outputs

    def inputs(self, keys: Sequence[str]) -> list[Artifact]:
        return list(map(self.output, keys))

    def last_report(self) -> dict[str, Any]:
        return {}

    def report(self, found: dict[str, Any]) -> None:
        """The first report stands."""


def run_again(done: JobRecord, database: Database, output: Outputs) -> str:
    require(done.spec.plugins)
    lease = Lease(done.id, done.token, done.title, done.spec)
    job = _LocalJob(lease, database, default_device(database.site.gpus), output=output)
    return pkgutil.resolve_name(STAGES[done.kind])(job, done.spec)


def train_again(found: Lineage, output: Outputs) -> tuple[str, float, float, bool]:
    """The weights, the dev and test scores, and whether the stored predictions were repeated."""
    run, recipe = found.run, found.recipe
    require(recipe.plugins)
    device = (
        torch.device("cpu") if run.device == "cpu" else default_device(found.database.site.gpus)
    )
    lease = Lease(0, 0, "", JobSpec(), parts=run.environment.get("batch_parts", 1))
    job = _LocalJob(lease, found.database, device, output=output)
    evaluation = Evaluation(found.database, recipe)
    cards = [device] if device.type == "cuda" else []
    with _threads(run.environment["threads"]), torch.random.fork_rng(cards):
        trainer = trainer_for(job, recipe, evaluation, run.params, run.seed)
        list(trainer.epochs())
        trainer.return_to_best()
        test_logits = trainer.logits(evaluation.positions("test"))
        logits = {"dev": trainer.best_dev_output(), "test": test_logits}
    dev, test = results_of(evaluation, logits, run.temperature).values()
    with found.database.read() as connection:
        rows = connection.execute(sa.select(prediction).filter_by(run_id=run.id))
        stored = {(row.split, row.example_id): row for row in rows}
    repeats = all(
        (own := stored[split, row["example_id"]]).predicted == row["predicted"]
        and abs(own.confidence - row["confidence"]) < 1e-4
        for split, result in (("dev", dev), ("test", test))
        for row in result.predictions
    )
    weights = save_weights(job, run.id, run.params, trainer, evaluation)
    return weights, dev.scores.overall[recipe.metric], test.scores.overall[recipe.metric], repeats


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """A training repeats exactly only with as many threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
