"""The model `finetune`, from a grid to its export's answers."""

import pytest
import torch

from recli.orchestrator.queue import leases
from recli.shared.errors import InputError
from recli.worker.stages.checkpoints import Checkpoints
from tests.cases.support import demo_rows, printed, write
from tests.support import stages
from tests.support.data import SMALL_BERT
from tests.support.encoders import byte_level, sentence_piece
from tests.support.grids import column, plan, rows
from tests.support.processes import run
from tests.support.stages import results_of

SENTENCE = "<e1>Beethoven</e1> was born in <e2>Bonn</e2>."


@pytest.fixture
def dataset(tmp_path):
    some = [row for row in demo_rows() if row["label"] in ("born_in", "created")][:70]
    return write(tmp_path / "set.csv", [row | {"subject_type": "PER"} for row in some])


def tiny(make, tmp_path):
    torch.manual_seed(0)
    make(folder := tmp_path / "encoder")
    return str(folder)


def assert_export_repeats(dataset, tmp_path):
    run("export", "--out", tmp_path / "model")
    found = {row["id"]: row for row in printed("predict", tmp_path / "model", dataset)}
    best = "SELECT * FROM predictions WHERE run_id IN (SELECT best_run_id FROM results)"
    stored = printed("sql", best)
    assert stored
    for row in stored:
        assert found[row["example_id"]]["predicted"] == row["predicted"]
        assert found[row["example_id"]]["confidence"] == pytest.approx(row["confidence"], abs=1e-4)


def test_a_real_encoder_learns_and_its_export_explains_itself(sqlite, dataset, tmp_path):
    flags = {"models": "finetune", "graphs": "none", "features": SMALL_BERT}
    (cell,) = results_of(
        sqlite,
        dataset=str(dataset),
        **flags,
        set={"epochs": 3, "trained_layers": 2, "lr": 3e-4, "head_lr": 1e-3},
    )
    assert cell["test_mean"] > 0.85
    assert_export_repeats(dataset, tmp_path)
    assert (tmp_path / "model" / "weights.safetensors").stat().st_size < 15e6  # two layers of six
    (row,) = printed("predict", tmp_path / "model", SENTENCE, "--explain", "--types", "PER,")
    assert "1 of the examples have none" in run("predict", tmp_path / "model", SENTENCE).stderr
    why = row["explanation"]
    assert row["predicted"] == "born_in" and why["words"][0]["word"] in ("born", "Bonn", "in")
    assert sum(why["contributions"].values()) == pytest.approx(row["confidence"], abs=1e-3)
    assert why["contributions"]["words"] > 0 == why["contributions"]["sentence_graph"]


@pytest.mark.parametrize(
    ("make", "flags"),
    [
        (byte_level, {"graphs": "none", "kg": "wikidata-path", "kg_source": "demo"}),
        (sentence_piece, {"graphs": "fully+syn", "trials": 3}),
    ],
)
def test_other_encoders_take_graphs_facts_and_a_search(sqlite, dataset, tmp_path, make, flags):
    quick = {"epochs": 3, "hidden": 8} | ({"kg_walks": 3} if "kg" in flags else {})
    flags = flags | {"models": "finetune", "features": tiny(make, tmp_path), "set": quick}
    results_of(sqlite, dataset=str(dataset), **flags)
    assert len({*column(sqlite, "SELECT params FROM runs")}) == flags.get("trials", 1)
    assert_export_repeats(dataset, tmp_path)
    ids = ["--ids", "beethoven,bonn"] * ("kg" in flags)
    assert printed("predict", tmp_path / "model", SENTENCE, "--explain", *ids)[0]["explanation"][
        "edges"
    ]
    with pytest.raises(InputError, match="markers=shared needs an encoder of"):
        plan(models="finetune", features=flags["features"], set={"markers": "shared"})


def test_a_run_that_dies_within_an_epoch_resumes_to_the_same_predictions(
    sqlite, dataset, tmp_path, monkeypatch
):
    flags = {"models": "finetune", "features": tiny(sentence_piece, tmp_path), "graphs": "none"}
    flags |= {"dataset": str(dataset), "epochs": 2, "name": "own"}
    stored = "SELECT split, example_id, predicted, confidence FROM predictions ORDER BY 1, 2"
    curve = "SELECT epoch, train_loss, dev_score FROM epochs ORDER BY 1"
    results_of(sqlite, **flags)
    expected = rows(sqlite, stored), rows(sqlite, curve)
    run("grids", "delete", "own", "--yes")

    def save_and_die(self, trainer, *_, save=Checkpoints.save_if_due):
        if trainer.steps_done == 5 and not self.latest:
            self._saved_at -= 1e6
            save(self, trainer)
        if trainer.steps_done == 6 and self._job.lease.token == 1:
            assert "epoch 1.5/2" in run("status").stdout
            assert self._job.last_report()["seconds_left"] > 0
            leases.release(sqlite, self._job.lease, leases.Ending.SETBACK)
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "save_if_due", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        results_of(sqlite, **flags)
    steps = []
    monkeypatch.setattr(
        Checkpoints, "save_if_due", lambda _, own, *__: steps.append(own.steps_done)
    )
    stages.work_off(sqlite)
    assert steps[0] == 6
    assert (rows(sqlite, stored), rows(sqlite, curve)) == expected
