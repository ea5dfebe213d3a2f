"""Whole jobs, in this process, where a test can make the training misbehave."""

import pytest
import torch

from recli.orchestrator.planning.submission import submit
from recli.orchestrator.queue.leases import Lease
from recli.orchestrator.queue.studies import update_studies
from recli.shared.errors import RecliError
from recli.shared.site import Site
from recli.shared.specs.jobs import JobSpec
from recli.shared.store.schema import open_database
from recli.worker.models.gnn import GnnNetwork
from recli.worker.stages.context import Job
from recli.worker.training.trainer import Trainer
from tests.support.grids import column, plan, rows
from tests.support.stages import results_of, work_off


def test_the_search_goes_on_without_trials_that_diverge_or_do_not_fit(monkeypatch):
    build, step = Trainer.__init__, Trainer.step

    def too_large(self, data, config, *rest):
        if config.layer == "rgat":
            raise torch.OutOfMemoryError
        build(self, data, config, *rest)

    def diverging(self, positions):
        return step(self, positions) * (torch.nan if self._config.layer == "gcn" else 1)

    monkeypatch.setattr(Trainer, "__init__", too_large)
    monkeypatch.setattr(Trainer, "step", diverging)
    database = open_database(Site.from_environment())
    planned = plan(trials=5, seeds=1, epochs=2)
    submit(database, planned, planned.jobs)
    work_off(database)
    update_studies(database)
    states = column(database, "SELECT state FROM trials ORDER BY number")
    assert states == ["COMPLETE", "COMPLETE", "COMPLETE", "PRUNED", "FAIL"]
    assert rows(database, "SELECT state, max(attempts) FROM jobs GROUP BY 1") == [("done", 5)]
    assert column(database, "SELECT attempts FROM jobs WHERE title LIKE '%trial 4'") == [2]
    assert column(database, "SELECT seeds FROM results") == [1]


def test_a_run_that_does_not_fit_is_split_and_has_the_same_losses(sqlite, tmp_path, monkeypatch):
    def losses(database):
        results_of(database, set={"hidden": 16, "epochs": 3, "batch_size": 64})
        return column(database, "SELECT train_loss FROM epochs ORDER BY epoch")

    whole, forward = losses(sqlite), GnnNetwork.forward

    def small_card(self, batch):
        if len(batch) > 10:
            raise torch.OutOfMemoryError
        return forward(self, batch)

    monkeypatch.setattr(GnnNetwork, "forward", small_card)
    other = open_database(Site.from_environment(home=tmp_path / "other"))
    assert losses(other) == pytest.approx(whole, rel=1e-4)
    assert rows(other, "SELECT parts, failures FROM recli_job WHERE kind = 'final'") == [(16, 0)]


def test_no_job_publishes_nan(sqlite):
    job = Job(Lease(1, 1, "", JobSpec()), sqlite, torch.device("cpu"))
    with pytest.raises(RecliError, match="NaN, in its vectors"):
        job.save("encode", {"vectors": torch.tensor([1, torch.nan])}, None)
