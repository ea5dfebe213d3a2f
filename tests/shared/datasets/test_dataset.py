from collections import defaultdict
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recli.shared.datasets.checks import check
from recli.shared.datasets.corpus import DEV, TEST, TRAIN, Corpus
from recli.shared.datasets.dataset import load_dataset
from recli.shared.datasets.example import Example, Sentence
from recli.shared.datasets.splitting import complete_split
from recli.shared.errors import InputError


def table(tmp_path, *rows):
    lines = [f"<e1>a</e1> <e2>b</e2> {text},{label},{split}" for text, label, split in rows]
    (tmp_path / "mine.csv").write_text("\n".join(["text,label,split", *lines]))
    return str(tmp_path / "mine.csv")


def splits_of(rows, seed):
    corpus = Corpus()
    for row, (number, label) in enumerate(rows):
        sentence = Sentence(f"a b {number}{' .!'[: row % 4]}", (0, 1), (2, 3))
        corpus.add(Example(str(row), sentence, label, ""))
    return complete_split(corpus, seed).places.tolist()


def covers(rows, places):
    """Whether each label that has three sentences is in every split."""
    sentences, found = defaultdict(set), defaultdict(set)
    for (number, label), place in zip(rows, places, strict=True):
        sentences[label].add(number), found[label].add(place)
    assert all(TRAIN in own for own in found.values())
    return all(len(found[label]) == 3 for label in found if len(sentences[label]) >= 3)


@given(
    st.lists(st.tuples(st.integers(0, 30), st.sampled_from("aaaabbcde")), min_size=1, max_size=80),
    st.integers(0, 99),
)
def test_rows_of_one_sentence_stay_together_in_any_order(rows, seed):
    places = splits_of(rows, seed)
    assert len({(number, p) for (number, _), p in zip(rows, places, strict=True)}) == len(
        dict(rows)
    )
    assert splits_of(rows[::-1], seed) == places[::-1]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(0, 99))
def test_each_label_gets_its_share_of_each_split(counts, seed):
    rows = list(enumerate(label for n, label in zip(counts, "abcdefgh") for _ in range(n)))  # noqa: B905
    places = splits_of(rows, seed)
    assert covers(rows, places)
    for label, count in zip("abcdefgh", counts, strict=False):
        own = [place for (_, name), place in zip(rows, places, strict=True) if name == label]
        assert all(abs(own.count(part) - 0.15 * count) <= 1.5 for part in (DEV, TEST))


@given(
    st.lists(st.sets(st.sampled_from("abcd"), min_size=1), min_size=3, max_size=6),
    st.integers(0, 9),
)
def test_sentences_with_several_labels_cover_every_split_whenever_that_can_be_done(groups, seed):
    rows = [(number, label) for number, labels in enumerate(groups) for label in sorted(labels)]

    def works(parts):
        places = [parts[number] for number, _ in rows]
        in_train = {label for (_, label), p in zip(rows, places, strict=True) if p == TRAIN}
        return in_train == set().union(*groups) and len({*parts}) == 3 and covers(rows, places)

    if any(map(works, product(range(3), repeat=len(groups)))):
        assert covers(rows, splits_of(rows, seed))


def test_given_splits_keep_the_hash_that_the_release_gave_them(tmp_path, site):
    source = table(
        tmp_path, (1, "x", "train"), (2, "y", "train"), (3, "x", "dev"), (4, "y", "test")
    )
    assert load_dataset(source, 0, site).hash == "90d9f10e1fea2bd9cbdc4476f63465c4"


def test_the_demo_is_split_by_its_seed(site):
    demo = load_dataset("demo", 0, site)
    assert demo.sizes == {"train": 420, "dev": 90, "test": 90}
    assert len(demo.labels()) == 7 and not list(check(demo).warnings())
    assert load_dataset("demo", 1, site).hash != demo.hash


def test_semeval_keeps_its_test_split(site, semeval_folder):
    semeval = load_dataset("semeval", 0, replace(site, data_mirror=semeval_folder.parent))
    assert semeval.sizes == {"train": 6400, "dev": 1600, "test": 2717}
    assert sorted((e.id for e in semeval.examples if e.split == "test"), key=int) == list(
        map(str, range(8001, 10718))
    )
    assert len(semeval.labels()) == 19


def test_unseen_labels_and_shared_sentences_are_kept_and_named(tmp_path, site):
    source = table(
        tmp_path, (1, "x", "train"), (2, "y", "train"), (3, "z", "dev"), (1, "x", "test")
    )
    dataset = load_dataset(source, 0, site)
    unseen, _, _, shared, *_ = check(dataset).warnings()
    assert len(dataset.examples) == 4 and "'z'" in unseen and "1 of 1 test" in shared


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, "x", "train"), (2, "x", "dev"), (3, "y", "test")], "mine.csv has only the label 'x'"),
        ([(1, "x", "train"), (2, "y", "train"), (3, "y", "dev")], "mine.csv has no test examples"),
    ],
)
def test_a_dataset_that_cannot_be_trained_on_is_refused(tmp_path, site, rows, message):
    with pytest.raises(InputError, match=message):
        load_dataset(table(tmp_path, *rows), 0, site)
