import gzip
import json
from dataclasses import replace

import pytest

from recli.shared.datasets.dataset import load_dataset
from recli.shared.datasets.files import read_examples
from recli.shared.errors import InputError
from recli.shared.store.examples import load_sentences, save_examples

ROW = {
    "id": "a7",
    "relation": "org:founded_by",
    "token": ["Ann", "founded", "Acme"],
    "subj_start": 2,
    "subj_end": 2,
    "obj_start": 0,
    "obj_end": 0,
    "subj_type": "ORGANIZATION",
    "obj_type": "PERSON",
}


@pytest.fixture
def read(tmp_path):
    def read(*rows):
        (tmp_path / "set.json.gz").write_bytes(gzip.compress(json.dumps(rows, indent=1).encode()))
        return read_examples(tmp_path / "set.json.gz")

    return read


def test_ends_are_inclusive_and_escapes_are_undone(read):
    words = ["-LRB-", "Ann", "Lee", "-RRB-", "\n", "Acme"]
    (example,) = read(
        ROW | {"token": words, "subj_start": 5, "subj_end": 5, "obj_start": 1, "obj_end": 2}
    )
    assert example.sentence.mentions == ("Acme", "Ann Lee")
    assert example.sentence.text.startswith("( Ann Lee ) ")
    assert (example.id, example.sentence.types) == ("a7", ("ORGANIZATION", "PERSON"))


@pytest.mark.parametrize("heads", [[2, 0, 2], ["2", "0", "2"]])
def test_heads_may_be_numbers_or_strings_and_reach_the_workers(read, heads, database):
    examples = read(ROW | {"stanford_head": heads, "stanford_deprel": ["nsubj", "ROOT", "dobj"]})
    assert examples[0].sentence.tokens.heads == [2, 0, 2]
    save_examples(database, "hash", examples)
    with database.read() as connection:
        assert load_sentences(connection, "hash", 0, 1) == [examples[0].sentence]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"stanford_head": [1, -1, 1]}, "has the head -1. Heads count tokens from 1"),
        ({"stanford_head": [2, 3, 1]}, "form a cycle"),
        ({"stanford_head": [2, 0, 9]}, "has the head 9"),
        ({"stanford_pos": ["NNP"]}, "3 tokens and 1 values for pos"),
        ({"subj_end": 3}, "the subject runs from token 2 to token 3"),
        ({"obj_start": "first"}, "obj_start cannot be 'first'"),
        ({"relation": " "}, "the label is missing"),
    ],
)
def test_a_bad_example_is_refused_by_its_id(read, changed, message):
    with pytest.raises(InputError, match=rf"set.json.gz, example 2 \(id 'a7'\): .*{message}"):
        read(ROW | {"id": "fine"}, ROW | changed)


def test_a_cut_file_is_refused(tmp_path):
    whole = json.dumps([ROW] * 50).encode()
    for content, message in (
        (whole[:-9], "not valid JSON"),
        (gzip.compress(whole)[:-9], "cut short"),
    ):
        (tmp_path / "set").write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_examples(tmp_path / "set")


def test_the_name_tacred_takes_only_the_whole_set(site, tmp_path):
    site = replace(site, data_mirror=tmp_path)
    (tmp_path / "tacred").mkdir()
    sizes = {"train": 68_124, "dev": 22_631, "test": 15_509}

    def write(split, size):
        rows = [ROW | {"id": n, "relation": f"r{n % 2}"} for n in range(size)]
        (tmp_path / "tacred" / f"{split}.json").write_text(json.dumps(rows))

    for split, size in sizes.items():
        write(split, size)
    assert load_dataset("tacred", 0, site).sizes == sizes
    write("train", 9)
    with pytest.raises(InputError, match="Published scores do not apply"):
        load_dataset("tacred", 0, site)


def test_public_files_in_this_layout(public_data, site):
    assert load_dataset(str(public_data("redocred")), 0, site).sizes.total() == 27_450
    parsed = read_examples(public_data("layouts/semeval-test.tacred.json.gz"))
    assert len(parsed) == 2717 and all(example.sentence.tokens.heads for example in parsed)
