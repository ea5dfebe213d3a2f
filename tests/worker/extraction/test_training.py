"""From an annotated corpus to its scores and its exported tagger."""

import json
import shutil
from collections import Counter

import pytest
import torch

import recli
from recli.orchestrator.analysis.curves import Predictions
from recli.shared.datasets.annotated.document import Document, Entity
from recli.shared.datasets.files import read_examples
from recli.shared.store.records import GridRecord
from recli.worker.models.finetune.encoders import PackedEncoder
from recli.worker.pipeline.tokens import joined_spans, token_spans
from recli.worker.training.tagger_trainer import shape_of
from tests.cases.support import printed
from tests.support import annotations as tools
from tests.support.annotations import LIVES, UNREAD, marked
from tests.support.data import SMALL_BERT
from tests.support.encoders import word_piece
from tests.support.grids import column
from tests.support.processes import run, sql
from tests.support.stages import results_of, without_a_worker


def entity(triple, role):
    return (start := triple[f"{role}_start"]), start + len(triple[role]), triple[f"{role}_type"]


@pytest.fixture
def at_home(lives, monkeypatch):
    monkeypatch.setenv("RECLI_HOME", str(lives / "home"))


def test_what_is_out_of_reach_is_a_miss_in_every_score(lives, at_home):
    rows = sql("SELECT * FROM predictions WHERE split = 'test'")
    odd = {
        r["example_id"][11:]: (r["gold"], r["predicted"]) for r in rows if "/0." in r["example_id"]
    }
    assert odd["0-5:48-53"] == ("died_in", "no_relation")  # across sentences
    assert odd["18-23:0-5"] == ("created", "no_relation")  # no relation joins a place to a person
    assert odd["0-5:18-23"] == ("born_in", "born_in") and odd["0-5:18-23:2"][1] == "no_relation"
    right, gold, found = (
        sum(
            row[side] != "no_relation" and (not same or row["gold"] == row["predicted"])
            for row in rows
        )
        for side, same in (("gold", True), ("gold", False), ("predicted", False))
    )
    (cell,) = printed("results")
    assert cell["test_mean"] == pytest.approx(2 * right / (gold + found)) and right > 5
    assert "counted as misses: 1 test relation." in run("results").stdout
    done = run("predict", lives / "model", lives / "corpus" / "test", "--format", "json")
    again = {f"test/{row['id']}": row["predicted"] for row in json.loads(done.stdout)}
    assert again == {row["example_id"]: row["predicted"] for row in rows}
    assert f"{cell['test_mean']:.3f}" in done.stderr


def test_the_strict_score_is_that_of_extract_on_plain_text(lives, at_home, tmp_path):
    documents = read_examples(lives / "corpus" / "test").documents
    gold = {
        (own.id, *(at for end in relation[:2] for at in end[:3]), relation.label)
        for own in documents
        for relation in own.relations
    }
    frame = recli.load(lives / "model").extract([{"id": d.id, "text": d.text} for d in documents])
    found = {
        (own["document"], *entity(own, "subject"), *entity(own, "object"), own["predicted"])
        for own in frame.to_dict("records")
    }
    strict = 2 * len(gold & found) / (len(gold) + len(found))
    (cell,) = sql("SELECT * FROM results")
    assert cell["strict_test_mean"] == pytest.approx(strict) and 0.2 < strict < cell["test_mean"]
    assert f"strict micro-F1 of {strict:.3f}" in (lives / "model" / "README.md").read_text()
    run("report", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"<td>{strict:.3f}</td>" in page and "The sentence's graph" not in page


def test_the_worst_errors_are_answers_of_the_model_however_sure(lives, tmp_path):
    shutil.copytree(lives / "home", tmp_path / "home")
    with recli.Project(tmp_path / "home", quiet=True) as project:
        database = project._session.database
        with database.write() as connection:
            grid = GridRecord.one(connection)
            cell, run_id = connection.exec_driver_sql(
                "SELECT c.id, p.run_id FROM recli_cell c, recli_prediction p"
            ).first()
            missed = connection.exec_driver_sql(
                "UPDATE recli_prediction SET predicted = 'no_relation', confidence = 1 "
                "WHERE gold = 'born_in' AND split = 'test'"
            ).rowcount
        predictions = Predictions(database, grid, cell)
        errors = predictions.worst_errors(run_id, 1000)
    assert sum(row.gold == "born_in" for row in errors[:missed]) == missed > 0
    # Verdi's death is in another sentence, and no relation joins a place to a person.
    wrong = [row for row in predictions.rows if row.gold != row.predicted and row not in errors]
    assert sorted((row.subject, row.object) for row in wrong) == [
        ("Italy", "Verdi"),
        ("Verdi", "Milan"),
    ]


def test_a_trained_encoder_reads_a_sentence_once_and_refits_with_its_tagger(
    sqlite, tmp_path, monkeypatch
):
    torch.manual_seed(0)
    word_piece(tmp_path / "encoder")
    flags = {"models": "finetune", "graphs": "none", "features": str(tmp_path / "encoder")}
    quick = {"tagger_epochs": 1, "set": {"epochs": 1}, "window": 2}
    (cell,) = results_of(sqlite, dataset=str(LIVES), **flags, **quick)
    assert cell["params"]["markers"] == "none" and cell["strict_test_mean"] is not None
    without_a_worker(monkeypatch)
    assert "end to end" in run("export", "--refit", "--out", tmp_path / "model").stderr
    passes, forward = [], PackedEncoder.forward
    monkeypatch.setattr(
        PackedEncoder,
        "forward",
        lambda own, given, wanted: passes.append(len(given.lengths)) or forward(own, given, wanted),
    )
    names = [f"Name{letter}" for letter in "abcdefghijklmnopqrst"]
    recli.load(tmp_path / "model").extract(", ".join(names) + " met.", entities=names)
    assert passes == [1]
    assert json.loads((tmp_path / "model" / "model.json").read_text())["window"] == 2


def test_a_real_encoder_finds_the_triples_of_unread_text(sqlite, tmp_path):
    flags = {"models": "finetune", "graphs": "none", "features": SMALL_BERT, "tagger_epochs": 8}
    quick = {"epochs": 5, "trained_layers": 1, "lr": 5e-4, "head_lr": 1e-3}
    results_of(sqlite, dataset=str(LIVES), **flags, set=quick)
    run("export", "--out", tmp_path / "model")
    found = recli.load(tmp_path / "model").extract(UNREAD)[["subject", "predicted", "object"]]
    assert ["Grace Hopper", "born_in", "New York"] in found.values.tolist()


def test_folds_pool_a_strict_score_and_keep_no_weights(database, tmp_path, monkeypatch):
    documents = []
    for number, city in enumerate(["Rome", "Oslo", "Lima", "Bern", "Riga", "Kyiv"] * 3):
        own = marked(f"On day {number} the [Bank of {city}|O] hired [Ada|P].", (1, 0, "works_for"))
        start, end, _ = own.entities[0]
        nested = [*own.entities, (start + len("Bank of "), end, "L")]
        documents.append(own._replace(entities=nested, relations=[*own.relations, (0, 2, "in")]))
    flags = {"dataset": str(tools.prodigy(tmp_path, documents)), "folds": 2, "tagger_epochs": 25}
    (cell,) = results_of(database, **flags, set={"epochs": 15, "hidden": 16})
    kinds = Counter(column(database, "SELECT kind FROM jobs"))
    assert kinds["tagger"] == kinds["strict"] == 2 and cell["entity_test_mean"] > 0.9
    assert (
        cell["strict_test_mean"] > 0.8
        and column(database, "SELECT weights FROM runs") == [None] * 2
    )
    without_a_worker(monkeypatch)
    run("cache", "prune")
    run("export", "--out", tmp_path / "model")
    found = recli.load(tmp_path / "model").extract("On day 99 the Bank of Oslo hired Ada.")
    assert ["Bank of Oslo", "Oslo"] in found[["subject", "object"]].values.tolist()
    run("grids", "delete", cell["grid"], "--yes")
    assert column(database, "SELECT count(*) FROM recli_document") == [0]


def test_a_span_is_widened_where_the_corpus_never_ends_an_entity():
    sources = ["He left [Mass.|L] for [Rome|L], then [Oslo|L]-bound [A-B|L] ."] * 10
    documents = [
        Document("", own.text, [Entity(*e) for e in own.entities]) for own in map(marked, sources)
    ]
    glued, text = shape_of(documents).glued, "Lima. Bern, X-Y"
    spans = joined_spans(text, token_spans(text, (0, len(text))), glued)
    assert [text[start:end] for start, end in spans] == [
        "Lima.",
        "Lima.",
        "Bern",
        ",",
        "X",
        "-Y",
        "-Y",
    ]
