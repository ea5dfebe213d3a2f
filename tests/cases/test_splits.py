import re
from collections import defaultdict

import openpyxl
import pytest

from tests.cases.support import GLOVE, checked, demo_rows, exported, plain_rows, refusal, write
from tests.support.processes import run

TWINS = {
    "full stop": lambda text: text.rstrip("."),
    "quotes": lambda text: f"«{text}»",
    "capitals and spaces": lambda text: text.upper().replace(" ", " \u00a0") + "!",
    "full width": lambda text: text.replace(",", "\uff0c").rstrip(".") + "。",
}


@pytest.mark.parametrize("twin", TWINS.values(), ids=TWINS)
def test_near_copies_stay_in_one_split(tmp_path, twin):
    rows = demo_rows()
    rows += [row | {"id": row["id"] + "-twin", "text": twin(row["text"])} for row in rows]
    path, splits = write(tmp_path / "twins.csv", rows), defaultdict(set)
    assert len(checked(path)["duplicates"]) == 600
    for row in exported(path):
        splits[row["id"].removesuffix("-twin")].add(row["split"])
    assert all(len(found) == 1 for found in splits.values())


def test_near_copies_in_given_splits_are_pointed_out(tmp_path):
    rows = [
        row | {"split": ("train", "dev", "test")[n % 3]} for n, row in enumerate(plain_rows(12))
    ]
    rows.append(rows[0] | {"text": rows[0]["text"].rstrip("."), "split": "test"})
    assert (
        len(checked(write(tmp_path / "set.csv", rows))["shared_sentences"]["test with train"]) == 1
    )


def test_a_rare_label_is_in_every_split_whatever_the_seed(tmp_path):
    path = write(tmp_path / "set.csv", plain_rows(300, ["rare", *"ab" * 29, "a"]))
    for seed in range(12):
        found = checked(path, "--split-seed", seed)
        assert found["labels_by_split"]["rare"] == {"train": 3, "dev": 1, "test": 1}
        assert found["splits"] == {"train": 210, "dev": 45, "test": 45}


def test_given_splits_that_lack_a_label_are_pointed_out(tmp_path):
    splits = ["train"] * 6 + ["dev"] * 3 + ["test"] * 2
    rows = [row | {"split": s} for row, s in zip(plain_rows(11, "abc"), splits, strict=True)]
    assert (
        "Test has no example of 'c'" in run("data", "check", write(tmp_path / "s.csv", rows)).stdout
    )


def test_a_sentence_with_thousands_of_pairs_leaves_usable_splits(tmp_path):
    path = write(tmp_path / "set.csv", plain_rows(200) + plain_rows(1) * 5000)
    for seed in range(8):
        assert checked(path, "--split-seed", seed)["splits"]["test"] in (29, 30, 31)
    only = write(tmp_path / "only.csv", plain_rows(2) * 50)
    assert "only 2 different sentence" in refusal("submit-grid", "--dataset", only)


def test_a_document_stays_whole_unless_there_are_too_few(tmp_path):
    rows = [row | {"doc_id": f"d{n // 5}"} for n, row in enumerate(plain_rows(100))]
    found = exported(write(tmp_path / "set.csv", rows))
    assert len({(row["document"], row["split"]) for row in found}) == 20
    two = checked(write(tmp_path / "two.csv", rows[:10]))
    assert all(two["splits"].values()) and "too few to split" in two["notes"][0]


def test_a_sample_keeps_each_labels_share_and_all_of_dev_and_test(tmp_path):
    path = write(tmp_path / "set.csv", plain_rows(1000, ["rare", *"aaab" * 49, *"aaa"]))
    whole, sample = exported(path), exported(path, "--sample", 41)
    assert [r for r in whole if r["split"] != "train"] == [
        r for r in sample if r["split"] != "train"
    ]
    counts = checked(path, "--sample", 41)["labels_by_split"]
    assert [counts[label]["train"] for label in ("a", "b", "rare")] == [30, 10, 1]
    assert sample != exported(path, "--sample", 41, "--split-seed", 1)
    (config := tmp_path / "grid.toml").write_text('dataset = "set.csv"\nsample = 41')
    assert "41 train" in run("submit-grid", "--config", config, *GLOVE, "--dry-run").stderr


@pytest.fixture
def folder(tmp_path):
    rows = plain_rows(60)
    write(tmp_path / "set" / "train.csv", rows[:20])
    write(tmp_path / "set" / "test.csv", rows[20:30])
    (tmp_path / "set" / "README.txt").write_text(
        "Rows look like <e1>a</e1> <e2>b</e2>, then a label."
    )
    (tmp_path / "set" / "rel2id.json").write_text('{"a": 0, "b": 1}')
    (tmp_path / "set" / "labels.txt").write_text("a\nb\n")
    (tmp_path / "set" / "relations.csv").write_text(
        "a,One was born in the other\nb,One is near the other"
    )
    return tmp_path / "set"


def test_a_folders_other_files_are_read_or_listed(folder):
    write(folder / "dev_set.csv", plain_rows(60)[30:38])
    write(folder / "train_part2.csv", plain_rows(60)[40:])
    assert checked(folder)["splits"] == {"train": 40, "dev": 8, "test": 10}
    assert re.search(
        "Not read.*README.txt, labels.txt, rel2id.json, relations.csv",
        run("data", "check", folder).stderr,
    )


@pytest.mark.parametrize("name", ["my_eval.csv", "extra.jsonl", "more/held.csv", "train_old.csv"])
def test_a_file_that_looks_like_data_is_named_until_it_is_renamed(folder, name):
    stray = write(folder / name, plain_rows(60)[30:38])
    assert name.partition("/")[0] in refusal("data", "check", folder)
    stray.rename(folder / f"dev{stray.suffix}")
    assert checked(folder)["splits"]["dev"] == 8


def test_a_sheet_with_another_header_is_named_until_it_is_mended(tmp_path):
    book = openpyxl.Workbook()
    for title, header in (("train", ["text", "label"]), ("test", ["Satz", "Art"])):
        sheet = book.create_sheet(title)
        for row in (header, *([f"{r['text']} {title}", r["label"]] for r in plain_rows(10))):
            sheet.append(row)
    book.save(path := tmp_path / "set.xlsx")
    assert "sheet test has no header" in refusal("data", "check", path)
    assert checked(path, "--column", "text=1", "--column", "label=2")["splits"]["test"] == 10


def test_an_empty_split_is_a_bad_row_wherever_it_stands(tmp_path):
    splits = ["", "train", "train", "dev", "test", ""]
    rows = [row | {"split": split} for row, split in zip(plain_rows(6), splits, strict=True)]
    assert checked(write(tmp_path / "set.csv", rows), "--skip-bad-rows")["skipped"] == 2


@pytest.mark.parametrize("name", ["partition", "Subset"])
def test_a_split_column_may_have_another_name(tmp_path, name):
    rows = [row | {name: ("train", "val", "TEST")[n % 3]} for n, row in enumerate(plain_rows(12))]
    assert checked(write(tmp_path / "set.csv", rows))["splits"] == {"train": 4, "dev": 4, "test": 4}
    other = [row | {name: "wiki"} for row in plain_rows(20)]
    assert checked(write(tmp_path / "other.csv", other))["splits"]["train"] == 14
