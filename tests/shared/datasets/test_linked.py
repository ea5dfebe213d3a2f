"""FewRel and T-REx, whose entities have ids."""

import gzip
import json
import zipfile
from dataclasses import replace

import pytest

from recli.shared.datasets import public, trex_sample
from recli.shared.datasets.dataset import load_dataset
from recli.shared.datasets.files import read_examples
from recli.shared.errors import InputError
from recli.shared.hashing import file_digest

WD = "http://www.wikidata.org/entity/"


def fewrel_row(n=0):
    tokens = ["Ann", "Lee", "founded", f"Acme{n}", ",", "said", "Ann", "Lee"]
    return {
        "tokens": tokens,
        "h": ["acme", f"Q{n + 2}", [[3]]],
        "t": ["ann lee", "Q1", [[0, 1], [6, 7]]],
    }


def document(n=0, relation="P112"):
    def part(uri, boundaries):
        return {"uri": uri, "boundaries": boundaries}

    text = f"Hello. Ann Lee founded Acme{n} in 1990."
    triple = {
        "sentence_id": 1,
        "subject": part(f"{WD}Q{n + 2}", [23, text.index(" in")]),
        "predicate": part(f"http://www.wikidata.org/prop/direct/{relation}", None),
        "object": part(f"{WD}Q1", [7, 14]),
    }
    others = [part("1990^^dateTime", [32, 36]), part(f"{WD}Q9", None), part(f"{WD}Q9", [0, 5])]
    triples = [triple, triple, *(triple | {"object": other} for other in others)]
    sentences = [[0, 6], [7, len(text)]]
    return {
        "docid": f"{WD}Q{n + 2}",
        "text": text,
        "triples": triples,
        "sentences_boundaries": sentences,
    }


@pytest.mark.parametrize("content", [{"P112": [fewrel_row()]}, [document()]])
def test_both_layouts_give_the_same_spans_and_ids(tmp_path, content):
    (tmp_path / "set.json.gz").write_bytes(gzip.compress(json.dumps(content, indent=2).encode()))
    (example,) = read_examples(tmp_path / "set.json.gz")
    assert (example.sentence.subject, example.sentence.object) == ((16, 21), (0, 7))
    assert (example.label, example.entities) == ("P112", ("Q2", "Q1"))


def test_a_bad_sentence_is_named(tmp_path):
    rows = [fewrel_row(), fewrel_row() | {"h": ["acme", "Q2", [[99]]]}, {"tokens": ["a"]}]
    (tmp_path / "set.json").write_text(json.dumps({"P112": rows}))
    with pytest.raises(
        InputError, match=r"(?s)sentence 2 of P112: the subject.*3 of P112: the field h"
    ):
        read_examples(tmp_path / "set.json")


def test_fewrel_merges_its_two_files_even_if_one_is_gzipped(tmp_path, site, monkeypatch):
    (folder := tmp_path / "fewrel").mkdir()
    files = []
    for number, file in enumerate(public.FEWREL_FILES):
        rows = [fewrel_row(100 * number + n) for n in range(100)]
        (path := folder / file.name).write_text(json.dumps({f"P{number}": rows}))
        files.append(replace(file, checksum=file_digest(path)))
    path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    monkeypatch.setattr(public, "FEWREL_FILES", files)
    dataset = load_dataset("fewrel", 0, replace(site, data_mirror=tmp_path))
    assert (dataset.sizes, dataset.benchmark) == ({"train": 140, "dev": 30, "test": 30}, "fewrel")


def test_trex_takes_as_many_of_each_relation_that_has_enough(tmp_path, site, monkeypatch):
    monkeypatch.setattr(trex_sample, "PER_RELATION", 10)
    site = replace(site, data_mirror=tmp_path, cache=tmp_path / "cache")
    (archive := tmp_path / "trex" / "TREx.zip").parent.mkdir()
    documents = [document(n, "P1" if n < 30 else "P2" if n < 40 else "P3") for n in range(49)]

    def load(*parts):
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
            for number, part in enumerate(parts):
                packed.writestr(f"re-nlg_{number}.json", json.dumps(part))
        return load_dataset("trex", 0, site)

    dataset = load(documents[:25], documents[25:])
    assert sorted(example.label for example in dataset.examples) == ["P1"] * 10 + ["P2"] * 10
    assert {example.sentence.mentions[1] for example in dataset.examples} == {"Ann Lee"}
    assert dataset.benchmark == ""  # a subset gets no published scores
    assert load(documents[::-1], documents[:35]).hash == dataset.hash
    with pytest.raises(InputError, match=r"No relation in .* has 10 examples"):
        load(documents[:9])
    archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(InputError, match="cut short"):
        load_dataset("trex", 0, site)


def test_public_files_in_these_layouts(public_data):
    assert len(read_examples(public_data("fewrel/val_wiki.json"))) == 11_200
    first = read_examples(public_data("trex/sample-output.json"))[0]
    assert (first.sentence.mentions, first.label) == (("Andorra", "Catalan"), "P37")
