"""Grids with folds, and the exports that train again."""

import json
from statistics import fmean

import pytest

import recli
from recli.shared.metrics import score
from recli.worker.training.trainer import Learner
from tests.cases.support import demo_rows, printed, write
from tests.support.grids import column, rows
from tests.support.processes import run
from tests.support.stages import results_of, without_a_worker

FLAGS = {"models": "gnn,bow", "set": {"hidden": 8, "epochs": 3, "layer": "gcn"}}


@pytest.fixture
def dataset(tmp_path):
    return str(write(tmp_path / "set.csv", demo_rows()[:150]))


@pytest.fixture
def learnt(monkeypatch):
    """For each training, the examples that it trained on and that it chose its epoch by."""
    seen, start = [], Learner.__init__

    def note(self, data, *others):
        seen.append(({*data.train.tolist()}, {*data.dev.tolist()}))
        start(self, data, *others)

    monkeypatch.setattr(Learner, "__init__", note)
    return seen


def test_no_folds_search_sees_its_test_examples_and_scores_pool_the_folds(
    database, dataset, learnt, tmp_path, monkeypatch
):
    cells = results_of(database, dataset=dataset, folds=3, trials=2, seeds=2, **FLAGS)
    fold_at = dict(rows(database, "SELECT position, fold FROM recli_example"))
    runs = rows(database, "SELECT fold, study, params, kind, cell_id FROM runs ORDER BY run_id")
    assert len(runs) == 2 * 3 * (2 + 2)
    for (fold, *_), (train, dev) in zip(runs, learnt, strict=True):
        assert train | dev == {at for at, own in fold_at.items() if own != fold} and not train & dev
    trials = [own for own in runs if own[3] == "trial"]
    assert len({(fold, study) for fold, study, *_ in trials}) == len({t[1] for t in trials}) == 6
    assert all(any((t[0], t[2]) == (fold, own) for t in trials) for fold, _, own, *_ in runs)

    tested = printed(
        "sql",
        "SELECT cell_id, seed, r.fold, e.fold AS its_fold, example_id, gold, predicted, dev_score "
        "FROM predictions p JOIN runs r USING (run_id) JOIN examples e USING (example_id) "
        "WHERE p.split = 'test'",
    )
    assert len({(r["cell_id"], r["seed"], r["example_id"]) for r in tested}) == len(tested) == 600
    assert all(row["fold"] == row["its_fold"] for row in tested)

    def pooled(cell_of):
        seeds = (
            [r for r in tested if (r["cell_id"], r["seed"]) == (cell_of(r["fold"]), n)]
            for n in (1, 2)
        )
        labels = (([r["gold"] for r in own], [r["predicted"] for r in own]) for own in seeds)
        return fmean(score(*own, "no_relation").overall["micro_f1"] for own in labels)

    def best_within(fold):
        own = [row for row in tested if row["fold"] == fold]
        ids = [cell["cell_id"] for cell in cells]
        return max(ids, key=lambda n: fmean(r["dev_score"] for r in own if r["cell_id"] == n))

    for cell in cells:
        assert cell["test_mean"] == pytest.approx(pooled(lambda _, n=cell["cell_id"]: n))
    assert column(database, "SELECT test_mean FROM grids") == [pytest.approx(pooled(best_within))]
    claim = f"Expect {pooled(best_within):.3f}"
    assert claim in run("results").stdout and claim in " ".join(run("compare").stdout.split())
    assert "--folds" not in run("results", "--metric", "accuracy").stdout

    without_a_worker(monkeypatch)
    for name, flags in (("best", []), ("all", ["--ensemble"])):
        run("export", "--out", tmp_path / name, *flags)
        assert learnt[-1] == ({*fold_at}, set())
        assert "trained on all the data" in (tmp_path / name / "README.md").read_text()
        assert len(printed("predict", tmp_path / name, dataset)) == 150
    assert claim[7:] in (tmp_path / "best" / "README.md").read_text()
    assert len(rows(database, "SELECT * FROM grids")) == 1


def test_the_claim_is_lower_than_the_winners_score_where_folds_disagree(sqlite, dataset):
    from recli.orchestrator.queue.lookup import find_grid
    from recli.orchestrator.queue.summaries import chosen_test

    gnn, bow = results_of(sqlite, dataset=dataset, folds=2, **FLAGS)
    with sqlite.write() as connection:
        misled = "UPDATE recli_run SET dev_score = 1 WHERE fold = 1 AND params LIKE '%gcn%'"
        connection.exec_driver_sql(misled)
    with sqlite.read() as connection:
        assert (
            gnn["test_mean"] < chosen_test(connection, find_grid(sqlite, None)) < bow["test_mean"]
        )


def test_an_ensemble_and_its_refit_have_the_scores_that_their_cards_claim(
    sqlite, learnt, tmp_path, monkeypatch
):
    flags = {"models": "gnn,bow", "set": {"hidden": 32, "epochs": 8, "layer": "gcn", "lr": 0.03}}
    results_of(sqlite, seeds=2, **flags)
    assert "Add --folds 5" in " ".join(run("results").stdout.split())
    assert "No model beats the baseline" in run("compare").stdout
    monkeypatch.setattr("recli.worker.inference.selection._LEAST_GAIN", 0)
    without_a_worker(monkeypatch)
    examples, (train, dev) = recli.Project().examples("demo"), learnt[0]
    test = examples[examples.split == "test"]
    for name, refit in (("plain", False), ("again", True)):
        folder = recli.Project().grid().export(tmp_path / name, ensemble=True, refit=refit)
        found = recli.load(folder).predict(test)
        f1 = score([*found.gold], [*found.predicted], "no_relation").overall["micro_f1"]
        claimed = f"dev, and has {f1:.3f} on test" if refit else f"on dev and {f1:.3f} on test."
        assert claimed in (folder / "README.md").read_text() and (folder / "member-2").exists()
    (row,) = recli.load(folder).predict(test[:1], explain=True).itertuples()
    assert sum(row.explanation["contributions"].values()) == pytest.approx(row.confidence, abs=1e-3)
    assert row.explanation["words"] and row.explanation["edges"]
    assert learnt[-1] == (train | dev, set())
    kept = [
        json.loads((tmp_path / n / "member-1/model.json").read_text()) for n in ("plain", "again")
    ]
    assert kept[0]["temperature"] == kept[1]["temperature"] != 1
    assert (
        "Leave out --run"
        in run("export", "--out", tmp_path / "x", "--run", 1, "--ensemble", status=2).stderr
    )
