from collections import defaultdict
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.datasets.checks import check
from shared.datasets.dataset import load_dataset
from shared.datasets.example import Example, Sentence
from shared.datasets.splitting import complete_splits
from shared.errors import InputError


def table(tmp_path, *rows):
    lines = [f"<e1>a</e1> <e2>b</e2> {text},{label},{split}" for text, label, split in rows]
    (tmp_path / "mine.csv").write_text("\n".join(["text,label,split", *lines]))
    return str(tmp_path / "mine.csv")


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(0, 99))
def test_rows_of_one_sentence_stay_together_in_any_order(numbers, seed):
    examples = [
        Example(str(row), Sentence(f"a b {number}{' ' * (row % 2)}.", (0, 1), (2, 3)), "x", "")
        for row, number in enumerate(numbers)
    ]
    split = complete_splits(examples, seed)
    splits_of = defaultdict(set)
    for number, example in zip(numbers, split, strict=True):
        splits_of[number].add(example.split)
    assert all(len(found) == 1 for found in splits_of.values())
    assert complete_splits(examples[::-1], seed) == split[::-1]


def test_the_demo_is_split_by_its_seed(settings):
    demo = load_dataset("demo", 0, settings)
    assert demo.sizes == {"train": 420, "dev": 90, "test": 90}
    assert len(demo.labels()) == 7 and not list(check(demo.examples).warnings())
    assert load_dataset("demo", 1, settings).hash != demo.hash


def test_semeval_keeps_its_test_split(settings, semeval_folder):
    semeval = load_dataset("semeval", 0, replace(settings, data_mirror=semeval_folder.parent))
    assert semeval.sizes == {"train": 6400, "dev": 1600, "test": 2717}
    assert sorted((e.id for e in semeval.examples if e.split == "test"), key=int) == list(
        map(str, range(8001, 10718))
    )
    assert len(semeval.labels()) == 19


def test_unseen_labels_and_shared_sentences_are_kept_and_named(tmp_path, settings):
    source = table(
        tmp_path, (1, "x", "train"), (2, "y", "train"), (3, "z", "dev"), (1, "x", "test")
    )
    dataset = load_dataset(source, 0, settings)
    unseen, shared, *_ = check(dataset.examples).warnings()
    assert len(dataset.examples) == 4 and "'z'" in unseen and "1 of 1 test" in shared


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, "x", "train"), (2, "x", "dev"), (3, "y", "test")], "mine.csv has only the label 'x'"),
        ([(1, "x", "train"), (2, "y", "train"), (3, "y", "dev")], "mine.csv has no test examples"),
    ],
)
def test_a_dataset_that_cannot_be_trained_on_is_refused(tmp_path, settings, rows, message):
    with pytest.raises(InputError, match=message):
        load_dataset(table(tmp_path, *rows), 0, settings)
