"""Exported models, moved away and run with nothing else."""

import csv
import io
import json
import shutil

import numpy as np
import pytest

from recli.shared.datasets.dataset import BUILT_IN
from recli.shared.downloads.encoders import fetch_encoder, resolve_encoder
from recli.shared.store.backends import Folder
from tests.support.data import SMALL_BERT
from tests.support.grids import rows
from tests.support.processes import run
from tests.support.stages import results_of

LABELS = dict(
    zip(["born_in", "died_in", "created", "no_relation"], ["1", "NA", "null", "=1+1"], strict=True)
)
QUICK = {"hidden": 16, "epochs": 4}
SENTENCE = "<e1>Beethoven</e1> was born in <e2>Bonn</e2>."


@pytest.fixture
def dataset(tmp_path):
    """A part of the demo, with labels that other tools would not keep as text."""
    table = [
        {
            "id": e.id,
            "text": e.sentence.text,
            "label": LABELS[e.label],
            "subject": e.sentence.mentions[0],
            "subject_start": e.sentence.subject[0],
            "object": e.sentence.mentions[1],
            "object_start": e.sentence.object[0],
            "subject_id": e.entities[0],
            "object_id": e.entities[1],
            "subject_type": "PER",
            "object_type": "ANY",
        }
        for e in BUILT_IN["demo"](None)[:260]
        if e.label in LABELS
    ]
    (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, table)))
    return tmp_path / "set.jsonl"


@pytest.fixture
def exported(sqlite, dataset, tmp_path, monkeypatch):
    def export(**flags):
        results_of(sqlite, dataset=str(dataset), **flags)
        run("cache", "prune")
        run("export", "--out", tmp_path / "first")
        monkeypatch.setenv("RECLI_HOME", str(tmp_path / "empty"))
        monkeypatch.delenv("RECLI_GLOVE_PATH")
        return (tmp_path / "first").rename(tmp_path / "moved")

    return export


def predicted(*arguments):
    return json.loads(run("predict", *arguments, "--format", "json").stdout)


KG = {"kg": "wikidata-path", "kg_source": "demo", "graphs": "fully+syn"}


@pytest.mark.parametrize(
    "flags",
    [
        {"features": "folder", "set": QUICK},
        {"graphs": "syn+sem", "set": QUICK},
        KG | {"set": QUICK | {"kg_walks": 5, "kg_hops": 3}},
        {"models": "pooled-gcn", "set": QUICK | {"prune": 1, "bilstm": True}},
    ],
    ids=["plain", "sem", "wikidata-path", "pooled"],
)
def test_a_moved_model_gives_the_stored_predictions(
    sqlite, exported, dataset, tmp_path, site, flags
):
    if flags.get("features"):
        original = fetch_encoder(resolve_encoder(SMALL_BERT, site), site)
        flags = flags | {"features": str(shutil.copytree(original, tmp_path / "encoder"))}
    model = exported(**flags)
    shutil.rmtree(tmp_path / "encoder", ignore_errors=True)
    stored = rows(
        sqlite, "SELECT example_id, predicted, confidence FROM predictions WHERE split = 'test'"
    )
    lines = {json.loads(line)["id"]: line for line in dataset.read_text().splitlines()}
    dataset.write_text("\n".join(lines[example_id] for example_id, *_ in stored[::-1]))
    found = predicted(model, dataset)[::-1]
    assert [(row["id"], row["predicted"]) for row in found] == [row[:2] for row in stored]
    assert [row["confidence"] for row in found] == pytest.approx(
        [row[2] for row in stored], abs=1e-5
    )
    assert json.loads((model / "model.json").read_text())["labels"] == sorted(LABELS.values())
    assert (
        not (tmp_path / "empty").exists()
        and str(tmp_path) not in (model / "model.json").read_text()
    )


def test_any_input_and_output_and_what_is_refused(exported, tmp_path, monkeypatch):
    model = exported(set=QUICK)
    (tmp_path / "new.csv").write_text("text\n<e1>Ada</e1>, of <e2>Zxq</e2>, sang.\n" + SENTENCE)
    (tmp_path / "new.txt").write_text(f'8001\t"{SENTENCE}"\n')
    table = list(csv.DictReader(io.StringIO(run("predict", model, tmp_path / "new.csv").stdout)))
    (alone,) = predicted(model, SENTENCE)
    assert [row["id"] for row in table] == ["row-1", "row-2"]
    assert float(table[1]["confidence"]) == pytest.approx(alone["confidence"], abs=1e-6)
    answers = run("predict", model, tmp_path / "new.txt", "--format", "semeval").stdout
    assert answers == f"8001\t{alone['predicted']}\n"

    assert (
        "uses no knowledge graph"
        in run("predict", model, SENTENCE, "--add-fact", *"abc", status=2).stderr
    )
    assert "model.json" in run("predict", tmp_path, SENTENCE, status=2).stderr
    (model / "weights.safetensors").write_bytes(b"cut")
    assert "damaged" in run("predict", model, SENTENCE, status=2).stderr
    monkeypatch.setenv("RECLI_HOME", str(tmp_path / "home"))
    assert "exists already" in run("export", "--out", model, status=2).stderr


def test_facts_can_be_edited_and_explained_and_direct_ones_stay_hidden(
    exported, tmp_path, monkeypatch
):
    monkeypatch.setattr("recli.worker.pipeline.graphs.entity_nodes._FEWEST_EDGES", 1)
    model = exported(**KG, set=QUICK | {"kg_walks": 5})

    def ask(ids, *options):
        done = run(
            "predict", model, SENTENCE, "--ids", ids, "--explain", "--format", "json", *options
        )
        (row,) = json.loads(done.stdout)
        facts = {(f["source"], f["type"], f["target"]) for f in row["explanation"]["facts"]}
        return row, facts, done.stderr

    row, facts, notes = ask("auvers-sur-oise,collioure")
    assert facts == {("auvers-sur-oise", "country", "france"), ("collioure", "country", "france")}
    assert "2 with a trained vector" in notes
    assert sum(row["explanation"]["contributions"].values()) == pytest.approx(
        row["confidence"], abs=1e-3
    )
    effects = np.abs([edge["effect"] for edge in row["explanation"]["edges"]])
    assert len(effects) and (np.diff(effects) <= 0).all()
    assert (
        ask("auvers-sur-oise,collioure", "--add-fact", "auvers-sur-oise", "is_a", "collioure")[0]
        == row
    )
    assert ("auvers-sur-oise", "is_a", "place") in ask(
        "auvers-sur-oise,collioure", "--remove-fact", "auvers-sur-oise", "country", "france"
    )[1]
    assert (
        "no fact"
        in run("predict", model, SENTENCE, "--ids", "a,b", "--remove-fact", *"abc", status=2).stderr
    )

    unknown, facts, notes = ask("newcomer,collioure")
    assert not facts and "1 with the zero vector" in notes
    assert ask("newcomer,collioure", "--add-fact", "newcomer", "is_a", "collioure")[0] == unknown
    (tmp_path / "more.tsv").write_text("newcomer\tcountry\tfrance\nnewcomer\tnear\tvienna\n")
    monkeypatch.setattr(
        "recli.orchestrator.sources.kg_import.Folder", lambda _: Folder(tmp_path / "cache")
    )
    _, facts, notes = ask("newcomer,collioure", "--kg-source", tmp_path / "more.tsv")
    assert (
        "newcomer",
        "country",
        "france",
    ) in facts and "1 with one from their neighbours" in notes
    assert not (tmp_path / "empty").exists()
