"""Whole jobs, in this process, where a test can make the training misbehave."""

import torch

from recli.orchestrator.planning.submission import submit
from recli.orchestrator.queue.studies import update_studies
from recli.shared.site import Site
from recli.shared.store.schema import open_database
from recli.worker.training.trainer import Trainer
from tests.support.grids import column, plan, rows
from tests.support.stages import work_off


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
    assert rows(database, "SELECT state, max(attempts) FROM jobs GROUP BY 1") == [("done", 3)]
    assert column(database, "SELECT seeds FROM results") == [1]
