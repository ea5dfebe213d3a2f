"""Knowledge graphs through whole grids."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from recli.orchestrator.disk import evict
from recli.orchestrator.sources.kg_import import import_knowledge
from recli.shared.datasets.example import Sentence
from recli.shared.downloads import wordnet
from recli.shared.downloads.parsers import ENGLISH, fetch_parser
from recli.shared.errors import InputError
from recli.worker.pipeline.knowledge import facts
from recli.worker.pipeline.knowledge.wordnet import open_wordnet, synset_names
from recli.worker.pipeline.parse.spacy_parser import SpacyParser
from tests.support.grids import rows
from tests.support.processes import recli, run
from tests.support.stages import planned, results_of

no_wordnet = pytest.mark.skipif(not wordnet.installed_wordnet(), reason="needs wordnet-base")
QUICK = {"kg_depth": 2, "hidden": 32, "epochs": 12, "dropout": 0}


@pytest.fixture
def random_labels(tmp_path):
    """Only a pair's direct edge knows its label. The other facts, and the text, are noise."""
    random, table, triples = np.random.default_rng(0), [], []
    for n in range(1200):
        label, ends = random.integers(3), [f"Q{100 + 2 * n}", f"Q{101 + 2 * n}"]
        split = ("train", "train", "dev", "test")[n % 4]
        row = {"text": "<e1>Ada</e1> met <e2>Bo</e2>.", "label": f"r{label}", "split": split}
        table.append(row | {"subject_id": ends[0], "object_id": f"wd:{ends[1]}"})
        forwards, inverse = (ends[0], f"P{label}", ends[1]), (ends[1], f"P{10 + label}", ends[0])
        triples += [[forwards], [inverse], [forwards, inverse]][random.integers(3)]
        triples += [(end, "P99", f"Q{random.integers(1, 4)}") for end in ends]
    (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, table)))
    (tmp_path / "facts.tsv").write_text("\n".join(map("\t".join, triples)))
    flags = {"dataset": str(tmp_path / "set.jsonl"), "kg_source": str(tmp_path / "facts.tsv")}
    return flags | {
        "models": "gnn,kg-mlp",
        "kg": "wikidata-nodes,wikidata-path",
        "set": QUICK,
    }, len(triples) - 2400


def test_labels_that_only_direct_edges_reveal_score_at_chance(sqlite, random_labels):
    flags, direct = random_labels
    cells = results_of(sqlite, **flags, metric="accuracy")
    assert [cell["test_mean"] for cell in cells] == pytest.approx([1 / 3] * 3, abs=0.08)
    audit = cells[0]["kg_audit"]
    assert audit["direct_edges_removed"] == direct and audit["coverage"]["test"]["both"] == 1
    assert audit["path_hops"].keys() == {"2", "none"}
    assert not audit["coverage_alone"]["predicts_label"]
    assert (cells[0]["test_unseen_examples"], cells[0]["test_unseen_mean"]) == (
        300,
        cells[0]["test_mean"],
    )


def test_the_same_labels_are_learnt_if_the_edges_stay(sqlite, random_labels, monkeypatch):
    """So the test above can fail."""
    build = facts.Facts.__init__
    monkeypatch.setattr(
        facts.Facts, "__init__", lambda self, graph, pairs: build(self, graph, pairs[:0])
    )
    cells = results_of(sqlite, **random_labels[0] | {"kg": "wikidata-nodes"}, metric="accuracy")
    assert min(cell["test_mean"] for cell in cells) > 0.6


def test_a_graph_that_cannot_serve_the_dataset_is_refused(sqlite, tmp_path):
    (other := tmp_path / "other.tsv").write_text("Q1\tP1\tQ2\n")
    (swapped := tmp_path / "swapped.tsv").write_text("opec\tvienna\tlocated_in\n")
    (empty := tmp_path / "empty.nt").write_text('<x:a> <x:name> "Ada" .\n')
    (no_ids := tmp_path / "set.csv").write_text(
        "text,label\n" + "".join(f"<e1>a</e1> {n} <e2>b</e2>,{n % 2}\n" for n in range(40))
    )
    for flags, message in (
        ({"kg_source": str(other)}, "None of the .* ids of demo is in other.tsv.*'opec'.*'Q2'"),
        ({"kg_source": str(empty)}, "no fact that joins two entities"),
        ({"kg_source": str(swapped)}, "the entity 'vienna' as a property"),
        ({"kg_source": "nowhere"}, "neither a file nor an imported graph"),
        ({"kg_source": str(other), "dataset": str(no_ids)}, "need entity ids, and set has none"),
        ({"models": "kg-mlp"}, "kg-mlp reads a knowledge graph"),
        ({"set": {"kg_hops": 3}}, "kg_hops is not a setting of --kg none"),
    ):
        with pytest.raises(InputError, match=message):
            planned(sqlite, **flags)


def test_the_paper_preset_gives_its_table_and_an_import_outlasts_pruning(database, tmp_path):
    (tmp_path / "mine.tsv").write_text("opec\tin\tvienna\n")
    import_knowledge(database, tmp_path / "mine.tsv", "mine", lambda *_: None)
    evict(database)
    plan = planned(database, preset="paper", kg_source="Mine", graphs=None)
    assert [cell.name for cell in plan.cells] == [
        "words-mlp glove",
        *(f"kg-mlp glove {kg}-nodes" for kg in ("wikidata", "wordnet")),
        "fully+syn glove",
        *(f"fully+syn glove {kg}" for kg in ("wikidata-nodes", "wikidata-path", "wordnet-nodes")),
    ]
    assert [job.width for job in plan.jobs if job.kind == "embed"] == [32, 32]
    resplit = planned(database, preset="paper", kg_source="mine", graphs=None, split_seed=1)
    new = {job.key for job in resplit.jobs} - {job.key for job in plan.jobs}
    assert {job.kind for job in resplit.jobs if job.key in new} == {"audit", "final"}


def test_the_quick_start_uses_all_three_queues(sqlite):
    command = ["submit-grid", "--dataset", "demo", "--graphs", "syn", "--features", "glove"]
    command += ["--trials", "0", "--seeds", "1", "--epochs", "3", "--set", "kg_walks=5"]
    assert {job.queue for job in planned(sqlite, graphs=None, features=None).jobs} == {
        "parse",
        "kg",
        "train",
    }
    shown = " ".join(
        recli(*command, "--kg", "wikidata-path", "--models", "gnn,pooled-gcn").stdout.split()
    )
    assert "direct edges between the dataset's pairs removed" in shown and "test unseen" in shown
    assert "born_in" in run("kg", "audit").stdout
    assert "demo-facts.tsv" in run("kg", "list").stdout
    audits = rows(sqlite, "SELECT kg_audit ->> 'direct_edges_removed' FROM results")
    assert len(audits) == 2 and audits[0][0] > 400


@no_wordnet
def test_wordnet_takes_the_whole_mention_or_else_its_heads_lemma(site, tmp_path, monkeypatch):
    marked = ["The <e1>ice cream</e1> had <e2>tiny geese</e2>.", "<e1>Zxq</e1> <e2>runs</e2> home."]
    parses = SpacyParser(fetch_parser(ENGLISH, site)).parse(
        [Sentence.from_marked(m) for m in marked]
    )
    expected = ["ice_cream.n.01", "goose.n.01", "", "run.v.01"]
    assert synset_names(open_wordnet(site), parses) == expected

    # The download is a zip with a folder in it.
    folder = wordnet.installed_wordnet()
    shutil.make_archive(tmp_path / "wordnet" / "wordnet", "zip", folder.parent, folder.name)
    monkeypatch.setattr("recli.worker.pipeline.knowledge.wordnet.installed_wordnet", lambda: None)
    monkeypatch.setattr(
        "recli.worker.pipeline.knowledge.wordnet.WORDNET", replace(wordnet.WORDNET, checksum=None)
    )
    assert synset_names(open_wordnet(replace(site, data_mirror=tmp_path)), parses) == expected


@no_wordnet
def test_wordnet_needs_no_ids_and_hides_direct_edges_too(sqlite, tmp_path):
    pairs = [
        ("wheel", "wheeled vehicle"),
        ("finger", "hand"),
        ("cat", "piano"),
        ("zxq", "dog"),
    ] * 10
    lines = (f"The <e1>{a}</e1> {n} of a <e2>{b}</e2>,{n % 2}\n" for n, (a, b) in enumerate(pairs))
    (tmp_path / "set.csv").write_text("text,label\n" + "".join(lines))
    (cell,) = results_of(sqlite, dataset=str(tmp_path / "set.csv"), kg="wordnet-nodes", set=QUICK)
    assert cell["seeds"] == 1 and cell["kg_audit"]["direct_edges_removed"] == 2
    assert cell["kg_audit"]["coverage_by_label"]["1"]["subject"] == 0.5
    run("export", "--out", tmp_path / "model")
    notes = run("predict", tmp_path / "model", "The <e1>puppy</e1> saw a <e2>zxq</e2>.").stderr
    assert "1 with one from their neighbours, 1 with the zero vector" in notes
