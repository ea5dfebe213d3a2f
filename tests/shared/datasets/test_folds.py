from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recli.shared.datasets.corpus import DEV, NOWHERE, TEST, TRAIN, Corpus
from recli.shared.datasets.example import Example, Sentence
from recli.shared.datasets.folds import folded
from recli.shared.errors import InputError


def corpus_of(rows):
    """Each row is a sentence's number, a label, and perhaps a document and a split."""
    corpus = Corpus()
    for n, row in enumerate(rows):
        sentence, label, document, split = (*row, "", "")[:4]
        text = Sentence(f"a b {sentence}", (0, 1), (2, 3))
        corpus.add(Example(str(n), text, label, split, document=document, where=f"line {n}"))
    return corpus


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(0, 60), st.sampled_from("abc")), max_size=60),
    st.integers(2, 6),
    st.booleans(),
)
def test_each_example_is_tested_once_and_a_group_is_never_divided(more, count, has_documents):
    pairs = [(n, "ab"[n % 2]) for n in range(40)] + more
    rows = [(n, label, f"d{n // 3}" * has_documents) for n, label in pairs]
    folds = np.array(folded(corpus_of(rows), count, 0, None).folds)
    assert ((folds == TEST).sum(0) == 1).all()
    for places in folds:
        assert {*places} == {TRAIN, DEV, TEST}
        groups = [
            (document or n, place) for (n, _, document), place in zip(rows, places, strict=True)
        ]
        assert len({*groups}) == len(dict(groups))
    assert (np.array(folded(corpus_of(rows[::-1]), count, 0, None).folds)[:, ::-1] == folds).all()


def test_each_label_has_its_share_of_every_fold_and_the_seed_changes_them():
    labels = ["a"] * 83 + ["b"] * 21 + ["c"] * 5 + ["d"] * 2
    corpus = corpus_of(enumerate(labels))
    folds = np.array(folded(corpus, 5, 0, None).folds)
    held = [Counter(np.array(labels)[places == TEST]) for places in folds]
    assert all(np.ptp([own[label] for own in held]) <= 1 for label in "abcd")
    assert np.ptp([own.total() for own in held]) <= 1
    assert all({*np.array(labels)[places == TRAIN]} == {*"abcd"} for places in folds)
    assert (np.array(folded(corpus, 5, 1, None).folds) != folds).any()


def test_a_sample_shortens_only_each_folds_train():
    corpus = corpus_of((n, "ab"[n % 2]) for n in range(100))
    whole, sample = (np.array(folded(corpus, 4, 0, most).folds) for most in (None, 10))
    assert ((sample == TRAIN).sum(1) == 10).all()
    assert (np.where(sample == NOWHERE, TRAIN, sample) == whole).all()


def test_a_given_test_split_and_too_few_sentences_are_refused():
    rows = [(n, "ab"[n % 2], "", "train" if n % 5 else "dev") for n in range(30)]
    assert "folded together" in folded(corpus_of(rows), 3, 0, None).notes[0]
    with pytest.raises(InputError, match="a test split of its own, with 1 example"):
        folded(corpus_of([*rows, (99, "a", "", "test")]), 3, 0, None)
    with pytest.raises(InputError, match="29 folds need 32 different sentences"):
        folded(corpus_of(rows), 29, 0, None)
