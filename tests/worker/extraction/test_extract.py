"""`recli extract`."""

import csv
import io
import json
import shutil

import pyoxigraph
import pytest

import recli
from recli.worker.extraction import parts
from recli.worker.extraction.extractor import Extractor
from tests.cases.support import demo_rows, exported, refusal, write
from tests.support.annotations import LIVES, UNREAD
from tests.support.processes import run
from tests.support.stages import results_of

BORN = "Verdi was born in Parma."
NAMES = "name,type,id\nVerdi,Person,Q7317\nParma,Place,\n"


@pytest.fixture
def model(lives):
    return lives / "model"


@pytest.fixture
def names(tmp_path):
    (tmp_path / "names.csv").write_text(NAMES)
    return ["--entities", tmp_path / "names.csv"]


def triples(*arguments):
    return [json.loads(line) for line in run("extract", *arguments).stdout.splitlines()]


def saved(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def test_offsets_count_into_the_document_as_it_was_given(model, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_PART", 150)
    text = "  😀 Cafe\u0301\r\n\r\n" + "".join(
        p.read_text() for p in sorted(LIVES.glob("[a-c]*.txt"))
    )
    found = triples(model, saved(tmp_path / "in" / "a.txt", text).parent)
    assert len(found) > 15 and list(found[0]) == list(parts.COLUMNS)
    for own in found:
        assert own["document"] == "a.txt" and own["text"] in text and 0 < own["confidence"] <= 1
        assert all(
            text[own[f"{role}_start"] :].startswith(own[role]) for role in ("subject", "object")
        )
    for name in ("a.csv", "a.jsonl"):
        assert triples(model, write(tmp_path / name, [{"id": "a.txt", "text": text}])) == found
    frame = recli.load(model).extract(["", text])
    assert {*frame.document} == {"row-2"} and [*frame.object_start] == [
        t["object_start"] for t in found
    ]


def test_a_window_reaches_across_the_parts_of_a_document(model, names, tmp_path, monkeypatch):
    path = saved(tmp_path / "a.txt", "Verdi was born. It was in Parma. " * 9)
    assert not triples(model, path, *names)
    whole = triples(model, path, *names, "--window", 2)
    monkeypatch.setattr(parts, "_PART", 20)
    assert whole and triples(model, path, *names, "--window", 2) == whole


def test_a_list_of_names_matches_whole_words_and_the_longest(model):
    listed = [{"name": name, "type": "place"} for name in ("St. Ives", "new york", "York", "Rome")]
    text = (
        "Verdi was born in New\nYork. Verdi was born in St. Ives. Verdi was born in Rome2 or Romeo."
    )
    frame = recli.load(model).extract(text, entities=[*listed, {"name": "Verdi", "type": "PERSON"}])
    assert frame.object.tolist() == ["New\nYork", "St. Ives"] and {*frame.subject_type} == {
        "PERSON"
    }
    with pytest.raises(recli.InputError, match="'York' has another type or id"):
        recli.load(model).extract(text, entities=[*listed, {"name": "York", "type": "Person"}])


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("names.txt", "Verdi\n\nParma, Italy\n"),
        ("names.tsv", 'Verdi\tPerson\n"Parma, Italy"\tPlace\n'),
        ("names.csv", "My list\nType;Name\nPerson;Verdi\nPlace;Parma, Italy\n"),
        ("names.jsonl", '{"pattern": "Verdi", "label": "Person"}\n{"pattern": "Parma, Italy"}\n'),
    ],
)
def test_names_are_read_as_people_save_them(model, tmp_path, name, contents):
    text = saved(tmp_path / "a.txt", "Verdi was born in Parma, Italy.")
    found = triples(model, text, "--entities", saved(tmp_path / name, contents))
    assert ("Verdi", "Parma, Italy") in [(own["subject"], own["object"]) for own in found]


def test_spacy_finds_entities_too_and_other_types_are_named(model):
    done = run("extract", model, UNREAD, "--entities", "en_core_web_sm")
    assert '"object": "New York", "object_start": 25, "object_type": "GPE"' in done.stdout
    assert "have types that it lacks (" in done.stderr


def test_facts_are_merged_and_text_stays_text_in_every_format(model, tmp_path):
    hostile = '=A1 <b> "x"'
    listed = saved(tmp_path / "names.tsv", f"Verdi\tPerson\tQ7317\n{hostile}\tPlace\n")
    text = saved(
        tmp_path / "a.txt", f"Verdi was born in {hostile}. Later, Verdi was born in {hostile}."
    )
    command = ["extract", model, text, "--entities", listed]
    every, (fact,) = triples(*command[1:]), triples(*command[1:], "--merge")
    assert fact == max(every, key=lambda own: own["confidence"]) | {"count": 2}
    assert (fact["subject_id"], fact["object_id"]) == ("Q7317", None)
    rows = csv.DictReader(io.StringIO(run(*command, "--format", "csv").stdout))
    assert [row["object"] for row in rows] == [f"'{hostile}"] * 2
    run(*command, "--base-iri", "https://example.org/x", "--out", tmp_path / "facts.nt")
    (statement,) = pyoxigraph.parse(path=tmp_path / "facts.nt")
    assert [part.value for part in statement.triple] == [
        "http://www.wikidata.org/entity/Q7317",
        "https://example.org/x/relation/born_in",
        "https://example.org/x/entity/%3DA1%20%3Cb%3E%20%22x%22",
    ]
    assert "--base-iri cannot be" in refusal(*command, "--base-iri", "a> <b")


def test_corrections_come_back_from_label_studio_as_training_data(model, tmp_path):
    tasks = json.loads(run("extract", model, LIVES, "--format", "label-studio").stdout)
    accepted = [{"data": own["data"], "annotations": own["predictions"]} for own in tasks]
    rows = exported(saved(tmp_path / "export.json", json.dumps(accepted)))
    assert {
        (row["document"], row["subject"], row["label"], row["object"])
        for row in rows
        if row["label"] != "no_relation"
    } == {(t["document"], t["subject"], t["predicted"], t["object"]) for t in triples(model, LIVES)}


def test_a_stopped_run_resumes_and_does_nothing_twice(model, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "BATCH", 1000)
    shutil.copytree(LIVES, tmp_path / "in", ignore=shutil.ignore_patterns("*.ann"))
    calls, extract, out = [], Extractor.extract, tmp_path / "triples.jsonl"

    def counted(own, batch):
        calls.append(batch[0].document.id)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return extract(own, batch)

    expected = run("extract", model, tmp_path / "in").stdout
    monkeypatch.setattr(Extractor, "extract", counted)
    run("extract", model, tmp_path / "in", "--out", out, status=130)
    assert not out.exists()
    with out.with_name("triples.jsonl.resume").open("ab") as journal:
        journal.write(b"half a li")
    assert "Resuming" in run("extract", model, tmp_path / "in", "--out", out).stderr
    assert out.read_text() == expected and len(calls) == len({*calls}) + 1
    assert [file.name for file in tmp_path.glob("triples*")] == [out.name]
    assert "is also an input" in refusal(
        "extract", model, tmp_path / "in", "--out", tmp_path / "in" / "bach.txt"
    )


def test_a_sentence_past_the_limit_is_named_and_the_others_are_read(model, names, tmp_path):
    text = saved(tmp_path / "a.txt", f"{BORN} " + "Verdi, Parma, " * 100 + "and so on.")
    done = run("extract", model, text, *names)
    assert "character 25 of a.txt has more than 150 entities" in done.stderr
    assert len(done.stdout.splitlines()) == 1


def test_what_cannot_be_read_is_refused_with_its_remedy(model, tmp_path):
    assert "Save it as a .txt" in refusal("extract", model, saved(tmp_path / "a.pdf", "%PDF-1.7"))
    assert "There is no file" in refusal("extract", model, tmp_path / "absent.txt")
    assert "neither a file of names" in refusal("extract", model, UNREAD, "--entities", "absent")
    table = saved(tmp_path / "a.jsonl", f'{{"text": "{BORN}"}}\n{{"body": "x"}}\n')
    assert "a.jsonl, line 2: the text is missing" in refusal("extract", model, table)
    assert "Skipped 1 bad row" in run("extract", model, table, "--skip-bad-rows").stderr


def test_a_model_from_a_table_needs_entities_and_perhaps_ids_and_a_threshold(sqlite, tmp_path):
    rows = [row for row in demo_rows() if row["label"] in ("born_in", "created")][:60]
    flags = {"kg": "wikidata-nodes", "kg_source": "demo", "set": {"epochs": 3, "kg_walks": 3}}
    results_of(sqlite, dataset=str(write(tmp_path / "set.csv", rows)), **flags)
    run("export", "--out", tmp_path / "model")
    command = [
        "extract",
        tmp_path / "model",
        saved(tmp_path / "a.txt", "Bach was born in Eisenach."),
    ]
    assert "no tagger" in refusal(*command)
    command += ["--entities", saved(tmp_path / "names.csv", "Bach\nEisenach\n")]
    assert "would label every pair" in refusal(*command)
    assert "needs each entity's id" in refusal(*command, "--threshold", 0)
    saved(tmp_path / "names.csv", "name,id\nBach,johann-sebastian-bach\nEisenach,eisenach\n")
    found = triples(*command[1:], "--threshold", 0)
    sentence = ["<e1>Bach</e1> was born in <e2>Eisenach</e2>."]
    alone = recli.load(tmp_path / "model").predict(
        *sentence, ids=["johann-sebastian-bach", "eisenach"]
    )
    assert len(found) == 2 and found[0]["confidence"] == pytest.approx(alone.confidence[0])
    assert not triples(*command[1:], "--threshold", 1)
