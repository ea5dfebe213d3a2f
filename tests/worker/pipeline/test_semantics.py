"""Semantic graphs from each kind of source."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from recli.orchestrator.planning.parser import plan_parser, submit_parser
from recli.orchestrator.sources.named import read_sources
from recli.shared.arrays import read_artifact
from recli.shared.errors import InputError
from recli.shared.semantics.banks import _read
from recli.shared.semantics.writers import WRITERS
from recli.shared.specs.pipeline import LABELLER
from recli.shared.store.artifacts import ArtifactStore
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.inputs.graph import Graph
from recli.worker.training.edge_trainer import Bank, EdgeTrainer
from tests.support.data import SMALL_BERT
from tests.support.processes import recli, run
from tests.support.stages import planned, results_of, work_off

NAMES = ["Ann", "Bo", "Cy", "Dee", "Eve", "Flo"]


def edges_of(text, *options):
    found = json.loads(run("graph", text, "--format", "json", *options).stdout)
    return {(e["graph"], e["source_word"], e["type"], e["target_word"]) for e in found}


def sdp(subject, verb, object):
    words = [(subject, "-", "ARG1"), (verb, "+", "_"), (object, "-", "ARG2"), (".", "-", "_")]
    return "".join(f"{n}\t{w}\t_\t_\t-\t{p}\t{a}\n" for n, (w, p, a) in enumerate(words, 1)) + "\n"


@pytest.fixture
def clauses():
    return [(a, verb, b) for verb in ("saw", "met") for a in NAMES for b in NAMES if a != b]


@pytest.fixture
def dataset(tmp_path, clauses):
    lines = (f"<e1>{a}</e1> {verb} <e2>{b}</e2>.,{verb}\n" for a, verb, b in clauses)
    (tmp_path / "set.csv").write_text("text,label\n" + "".join(lines))
    return tmp_path / "set.csv"


def test_the_built_in_labeller_finds_roles_and_a_picture_keeps_text_as_text(tmp_path):
    text = "The <e1>old engineer</e1> sold <e2>$x$</e2> to <b>Bo yesterday."
    found = edges_of(text, "--graph", "sem+syn", "--out", tmp_path / "graph.svg")
    roles = {(kind, word) for graph, verb, kind, word in found if (graph, verb) == ("sem", "sold")}
    assert roles >= {
        ("ARG0", "The"),
        ("ARG0", "engineer"),
        ("ARG2", "to"),
        ("ARGM-TMP", "yesterday"),
    }
    assert ("syn", "sold", "nsubj", "engineer") in found
    drawn = [e.text for e in ElementTree.parse(tmp_path / "graph.svg").iterfind(".//{*}text")]
    assert {"engineer", "ARG0", "nsubj", "sem", "syn"} <= set(drawn)
    assert "".join(drawn).startswith("Theoldengineersold$x$to<b>Bo")


def test_the_shipped_weights_are_small_and_their_card_is_true():
    scores, card = (
        read_artifact(LABELLER).meta["scores"],
        LABELLER.with_name("MODEL_CARD.md").read_text(),
    )
    assert LABELLER.stat().st_size <= 5_000_000
    for split, own in scores.items():
        figures = " | ".join(f"{own[name]:.3f}" for name in ("precision", "recall", "f1"))
        assert f"| {split} | {own['sentences']:,} | {figures} |" in card


@pytest.mark.parametrize("form", sorted(WRITERS.keys() - {"text"}))
def test_an_export_reads_back_as_the_same_sentences_without_parses(dataset, form):
    text = run("parses", "export", "--dataset", dataset, "--format", form).stdout
    sentences = list(_read(Path("export"), text, "dm"))
    assert (len(sentences), sentences[0].words) == (60, ["Ann", "saw", "Bo", "."])
    assert {sentence.edges for sentence in sentences} == {None}


def test_imported_parses_join_unions_and_a_missing_one_is_counted(
    sqlite, dataset, clauses, tmp_path
):
    assert run("parses", "export", "--dataset", dataset).stdout.startswith("Ann saw Bo .\n")
    (parsed := tmp_path / "out.sdp").write_text(
        "".join(sdp(*c) for c in clauses[:0:-1]) + sdp("Ann", "sees", "Bo")
    )
    command = ["parses", "import", parsed, "--dataset", dataset, "--graph", "PSD"]
    assert re.search(
        r"(?s)line 296.*Ann sees Bo.*nearest: Ann saw Bo", run(*command, status=2).stderr
    )
    assert "59 of 60 sentences" in run(*command, "--skip-unaligned").stderr

    (cell,) = results_of(sqlite, dataset=str(dataset), graphs="psd+chain", epochs=1)
    report = cell["graph_report"]
    assert (cell["graph"], cell["seeds"], report["no_parse"]) == ("chain+psd", 1, {"psd": 1})
    assert report["listed_edges"] == 60 * 3 + 59 * 2
    assert "keeps all 60 examples: 1 with no psd parse" in run("results").stdout
    assert ("psd", "met", "ARG2", "Cy") in edges_of(
        "<e1>Bo</e1> met <e2>Cy</e2>.", "--graph", "psd"
    )
    run("export", "--out", model := tmp_path / "model")
    parsed.write_text(sdp("Gus", "met", "Ida"))
    new = ["predict", model, "<e1>Gus</e1> met <e2>Ida</e2>.", "--explain"]
    assert "have no psd parse" in run(*new).stderr
    assert "met --psd:ARG2--> Ida" in run(*new, "--parses", parsed).stdout
    with pytest.raises(InputError, match="imported parses are for other sentences"):
        planned(sqlite, graphs="psd")
    run("parses", "remove", "psd")
    assert read_sources(sqlite) == []


def test_a_trained_parser_serves_any_dataset_under_its_name(sqlite, dataset, clauses, tmp_path):
    (bank := tmp_path / "bank.sdp").write_text("".join(sdp(*clause) for clause in clauses))
    options = [
        "--graph",
        "mine",
        "--features",
        SMALL_BERT,
        "--epochs",
        "4",
        "--out",
        tmp_path / "w",
    ]
    assert recli("train-parser", bank, *options).stdout.split()[-5:] == ["dev", "6", "1", "1", "1"]
    assert read_artifact(tmp_path / "w").meta["labels"] == ["ARG1", "ARG2"]
    assert edges_of("<e1>Gus</e1> helped <e2>Ida</e2>.", "--graph", "mine") == {
        ("mine", "helped", "ARG1", "Gus"),
        ("mine", "helped", "ARG2", "Ida"),
    }
    (cell,) = results_of(sqlite, dataset=str(dataset), graphs="mine", epochs=1)
    assert cell["graph_report"]["listed_edges"] == 120

    (first,) = read_sources(sqlite)
    ArtifactStore(sqlite).delete(first.artifact)
    submit_parser(sqlite, plan_parser(sqlite, "mine", {"train": bank}, SMALL_BERT, 4, 0))
    work_off(sqlite)
    assert ArtifactStore(sqlite).get(read_sources(sqlite)[0].artifact).exists()


def test_a_parsers_training_resumes_exactly():
    vectors = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32)
    features = FeatureTable([TokenVectors(vectors, np.arange(60))], torch.device("cpu"))
    gold = Graph.of_one_type("a", np.arange(0, 60, 3), np.arange(2, 60, 3))
    bank = Bank(
        features, np.arange(0, 61, 3), gold, {"train": np.arange(16), "dev": np.arange(16, 20)}
    )
    whole = EdgeTrainer(bank, 2, 1)
    next(whole.epochs())
    tensors, meta = whole.snapshot()
    arrays = {name: tensor.clone().numpy() for name, tensor in tensors.items()}
    expected = next(whole.epochs())
    resumed = EdgeTrainer(bank, 2, 2)
    resumed.restore(arrays, meta)
    assert next(resumed.epochs())[:3] == expected[:3]
