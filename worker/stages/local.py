"""A finished job's stage, run again in a command's own process. It changes no result."""

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
import torch

from orchestrator.leases import Lease
from orchestrator.lineage import Lineage
from shared.hyperparameters import Hyperparameters
from shared.store.arrays import Artifact
from shared.store.database import Database
from shared.store.tables import prediction
from worker.stages import STAGES
from worker.stages.context import Job
from worker.stages.evaluation import Evaluation
from worker.stages.inputs import training_data
from worker.stages.train import save_weights
from worker.training.trainer import Trainer

Outputs = Callable[[str], Artifact]  # by their jobs' keys


@dataclass(frozen=True, kw_only=True)
class _LocalJob(Job):
    output: Outputs

    def inputs(self, keys: Sequence[str]) -> list[Artifact]:
        return list(map(self.output, keys))

    def report(self, found: dict[str, Any]) -> None:
        """The first report stands."""


def run_again(row: sa.Row[Any], database: Database, output: Outputs) -> str:
    lease = Lease(row.id, row.token, row.kind, row.title, row.payload, is_last_try=True)
    job = _LocalJob(lease, database, _device(), output=output)
    return pkgutil.resolve_name(STAGES[row.kind])(job)


def train_again(found: Lineage, output: Outputs) -> tuple[str, float, float, bool]:
    """The weights, the dev and test scores, and whether the stored predictions were repeated."""
    run, recipe = found.run, found.recipe
    device = torch.device("cpu") if run.device == "cpu" else _device()
    job = _LocalJob(Lease(0, 0, "final", "", {}, True), found.database, device, output=output)
    evaluation = Evaluation(found.database, recipe)
    data = training_data(job.inputs([recipe.graph, *recipe.features]), evaluation, device)
    with _threads(run.environment["threads"]):
        trainer = Trainer(data, Hyperparameters.among(run.params), run.seed, recipe.model)
        list(trainer.epochs())
        trainer.return_to_best()
        dev, test = (
            evaluation.result(split, trainer.predict(evaluation.positions(split)))
            for split in ("dev", "test")
        )
    with found.database.read() as connection:
        rows = connection.execute(sa.select(prediction).filter_by(run_id=run.id))
        stored = {(row.split, row.example_id): row for row in rows}
    repeats = all(
        (own := stored[split, row["example_id"]]).predicted == row["predicted"]
        and abs(own.confidence - row["confidence"]) < 1e-4
        for split, result in (("dev", dev), ("test", test))
        for row in result.predictions
    )
    weights = save_weights(job, run, trainer, evaluation)
    return weights, dev.scores.overall[recipe.metric], test.scores.overall[recipe.metric], repeats


def _device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """A training repeats exactly only with as many threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
