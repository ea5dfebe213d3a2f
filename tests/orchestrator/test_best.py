"""`--preset best`, and the baselines of a default grid."""

import pytest

from recli.orchestrator.planning import best
from recli.orchestrator.planning.estimates import Workforce
from recli.orchestrator.planning.plan import plan_grid
from recli.shared.downloads.encoders import BERT
from recli.shared.downloads.parsers import ENGLISH
from recli.shared.errors import InputError
from recli.shared.specs.grid import build_spec
from tests.cases.support import plain_rows
from tests.support.grids import announce, plan
from tests.support.processes import run

LAPTOP, CLUSTER = Workforce(cpu_slots=2), Workforce(cpu_slots=0, gpu_slots=8)
GERMAN = "<e1>Anna</e1> wurde am {}. Tag des Jahres in der schönen Stadt <e2>Köln</e2> geboren."


@pytest.fixture(autouse=True)
def _every_encoder_is_bert(monkeypatch):
    """So that nothing is downloaded."""
    for module in ("planning.input_jobs", "sources.features"):
        monkeypatch.setattr(f"recli.orchestrator.{module}.resolve_encoder", lambda *_, **__: BERT)
    monkeypatch.setattr("recli.orchestrator.planning.plan.resolve_parser", lambda _: ENGLISH)


def picked(site, rows, workforce, **flags):
    spec = build_spec({"dataset": "own", "preset": "best", **flags})
    return plan_grid(spec, site, rows=rows, workforce=lambda: workforce)


def test_it_picks_by_the_size_and_by_the_workers(site, monkeypatch):
    small, large = (picked(site, plain_rows(size), LAPTOP) for size in (200, 2100))
    assert (small.spec.folds, large.spec.folds) == (5, None)
    cells = {(cell.model, cell.graph) for cell in large.cells}
    assert cells == {("finetune", "none"), ("gnn", "none"), ("gnn", "syn"), ("bow", "")}
    thorough = picked(site, plain_rows(200), CLUSTER)
    assert thorough.spec.trials > small.spec.trials and len(thorough.spec.features) == 2
    assert ("finetune", "syn") in {(cell.model, cell.graph) for cell in thorough.cells}

    too_long = LAPTOP.seconds_for(small.jobs) - 1
    monkeypatch.setattr("recli.orchestrator.planning.plan.PATIENCE_SECONDS", too_long)
    assert picked(site, plain_rows(200), LAPTOP).spec.seeds == 2 < small.spec.seeds


def test_it_picks_by_the_language_and_keeps_what_is_given(site):
    rows = [{"text": GERMAN.format(n), "label": "ab"[n % 2]} for n in range(80)]
    spec = picked(site, rows, LAPTOP).spec
    assert (spec.parser, spec.features) == ("de_core_news_sm", best._MULTILINGUAL[0][:1])
    split = [row | {"split": "train" if n % 5 else "test"} for n, row in enumerate(rows)]
    spec = picked(site, split, LAPTOP, seeds=5, features="bert").spec
    assert (spec.folds, spec.seeds, spec.features) == (None, 5, ["bert"])


def test_a_dry_run_says_what_it_picked_and_how_long_the_workers_will_take(sqlite, monkeypatch):
    monkeypatch.setenv("RECLI_BROKER_URL", "unix:///unused")
    flags = ("submit-grid", "--dataset", "demo", "--preset", "best", "--dry-run")
    assert "though the cluster has no worker yet" in run(*flags).stdout
    announce(sqlite, "one", devices=("cuda:0", "cuda:0"))
    done = run(*flags)
    assert "folds 5" in done.stderr
    assert "It will take about" in done.stdout and "on 2 GPU slots." in done.stdout


def test_only_a_grid_without_models_graphs_or_a_preset_gains_the_baselines():
    def has_baselines(**flags):
        cells = plan(**{"graphs": None, "kg": "none"} | flags).cells
        return [cell.model for cell in cells].count("bow") == 1 and cells[0].graph == "none"

    assert has_baselines(features="glove,bert")
    assert not any(
        has_baselines(**{k: v})
        for k, v in (("graphs", "none"), ("models", "gnn"), ("preset", "paper"))
    )


def test_finetune_has_modest_defaults_and_refuses_what_it_cannot_use():
    own = plan(models="finetune", graphs=None, features=None, trials=None)
    assert [(c.graph, c.features, len(c.trials)) for c in own.cells] == [
        ("none", "bert", 0),
        ("syn", "bert", 0),
    ]
    assert all(job.outline().memory < 4000 for job in own.jobs)
    with pytest.raises(InputError, match="glove is none"):
        plan(models="finetune")
    with pytest.raises(InputError, match="layer is not a setting of --graphs none"):
        plan(models="finetune", features="bert", graphs="none", set={"layer": "gcn"})
