"""Folds that keep groups of rows whole, and give each label its share of every one."""

import numpy as np

from recli.shared.datasets.corpus import DEV, TEST, TRAIN, Corpus, Split
from recli.shared.datasets.splitting import (
    DEV_SHARE,
    Strata,
    divide,
    label_ranks,
    linked_documents,
    sampled,
)
from recli.shared.errors import InputError

_FEWEST_LEFT = 3  # groups outside a fold: two labels to train on, and dev


def folded(corpus: Corpus, count: int, seed: int, sample: int | None) -> Split:
    """Each example is tested in one fold. The others are that fold's train and dev."""
    given, notes = corpus.given_split.sizes, []
    if given["test"]:
        raise InputError(
            f"The data has a test split of its own, with {given['test']:,} examples, and --folds "
            "would mix it with the others. Leave out --folds, or give the rows without splits."
        )
    if given:
        _refuse_shared_ids(corpus)
        notes.append("The given train and dev examples are folded together.")
    labels, fewest = label_ranks(corpus), count + _FEWEST_LEFT
    groups = corpus.sentence_keys
    if corpus.has_documents:
        documents = linked_documents(groups, corpus.document_keys)
        if (found := len(np.unique(documents))) >= fewest:
            groups = documents
        else:
            notes.append(
                f"The documents make only {found:,} group(s), too few for {count} folds. So "
                "sentences are folded, and one document can be in several folds."
            )
    if (found := len(np.unique(groups))) < fewest:
        raise InputError(
            f"{count} folds need {fewest} different sentences, and the data has {found:,}. "
            "Add sentences, or ask for fewer --folds."
        )
    fold_of, splits = _deal(Strata.of(groups, labels, seed), count), []
    for fold in range(count):
        places, rest = np.full(len(corpus), TEST, np.int8), fold_of != fold
        places[rest] = divide(groups[rest], labels[rest], {DEV: DEV_SHARE}, seed + 1 + fold)
        if DEV not in places or len(np.unique(labels[places == TRAIN])) < 2:
            raise InputError(
                f"Fold {fold + 1} would have no dev examples, or only one label to train on. "
                "Add examples of the rarer labels, or leave out --folds."
            )
        splits.append(Split(places))
    folds = [sampled(corpus, own, sample, seed) if sample else own for own in splits]
    return Split(splits[0].places, [*notes, *folds[0].notes], [own.places for own in folds])


def _deal(strata: Strata, count: int) -> np.ndarray:
    """Each row's fold. Large groups go first, each to the fold with least of its label."""
    held = np.zeros((strata.of_group.max() + 1, count), np.int64)
    fold_of, totals = np.empty_like(strata.sizes), np.zeros(count, np.int64)
    for group in np.lexsort((strata.of_group, -strata.sizes // np.median(strata.sizes))).tolist():
        own = held[strata.of_group[group]]
        fold_of[group] = fold = np.lexsort((totals, own, totals > 0))[0]
        own[fold] += strata.sizes[group]
        totals[fold] += strata.sizes[group]
    return fold_of[strata.group_of]


def _refuse_shared_ids(corpus: Corpus) -> None:
    places: dict[str, str] = {}
    for example in corpus:
        if (first := places.setdefault(example.id, example.where)) != example.where:
            raise InputError(
                f"The id {example.id!r} is on {first} and on {example.where}, and --folds joins "
                "the splits. Change one."
            )
