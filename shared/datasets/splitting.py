"""Seeded splits that keep groups of rows whole, and give each label its share of every part."""

from typing import NamedTuple

import numpy as np

from recli.shared.datasets.corpus import DEV, NOWHERE, TEST, TRAIN, Corpus, Split
from recli.shared.hashing import content_key

TEST_SHARE = 0.15  # and as much for dev, where no split is given
DEV_SHARE = 0.2  # of what is not test, where the test examples are settled first
_HUGE = 5  # times the median group. One that would also fill a part alone stays in train.
_MOVABLE = 12  # groups of each label and part that may move, so that every part has every label


class Strata(NamedTuple):
    """Groups of rows, in a seeded order. Each goes with its rarest label."""

    group_of: np.ndarray  # for each row
    sizes: np.ndarray
    of_group: np.ndarray  # how rare that label is, from 0 for the rarest
    owners: np.ndarray  # the group `owners[i]` has the label `owned[i]`
    owned: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, labels: np.ndarray, seed: int) -> Strata:
        shuffled, count = _shuffled(keys, seed), int(labels.max()) + 1
        _, group_of, sizes = np.unique(shuffled, return_inverse=True, return_counts=True)
        owners, owned = np.divmod(np.unique(group_of * count + labels), count)
        spread = np.bincount(owned, minlength=count)  # how many groups have each label
        rarity = np.argsort(np.argsort(spread, kind="stable"))
        strata = np.minimum.reduceat(rarity[owned], np.flatnonzero(np.diff(owners, prepend=-1)))
        return cls(group_of, sizes, strata, owners, owned)


def label_ranks(corpus: Corpus) -> np.ndarray:
    """Labels are numbered by name, and groups by a hash, so the order of rows does not matter."""
    return np.argsort(np.argsort(list(corpus.label_numbers)))[corpus.labels]


def complete_split(corpus: Corpus, seed: int) -> Split:
    """Split 70/15/15 where no splits are given; take 20% of train where only dev is missing."""
    places = corpus.given_split.places.copy()
    if (places == NOWHERE).all():
        rows, shares = np.arange(len(places)), {TEST: TEST_SHARE, DEV: TEST_SHARE}
    else:
        rows, shares = np.flatnonzero(places == TRAIN), {DEV: DEV_SHARE}
    if DEV in places or not len(rows):
        return Split(places)
    labels = label_ranks(corpus)[rows]
    sentences, notes = corpus.sentence_keys[rows], []
    if corpus.has_documents:
        groups = linked_documents(sentences, corpus.document_keys[rows])
        places[rows] = own = divide(groups, labels, shares, seed)
        if len(np.unique(own)) > len(shares) and len(np.unique(labels[own == TRAIN])) > 1:
            return Split(places)
        notes.append(
            f"The documents make only {len(np.unique(groups)):,} group(s), too few to split. So "
            "sentences are split, and one document can be in several splits."
        )
    places[rows] = divide(sentences, labels, shares, seed)
    return Split(places, notes)


def sampled(corpus: Corpus, split: Split, most: int, seed: int) -> Split:
    """With at most `most` train examples. Each label keeps its share, and one at least."""
    train = np.flatnonzero(split.places == TRAIN)
    if len(train) <= most:
        return split
    labels, ranks = corpus.labels[train], _shuffled(corpus.sentence_keys[train], seed + 1)
    order = np.lexsort((ranks, labels))
    counts = np.bincount(labels)
    turn = np.arange(len(order)) - (np.cumsum(counts) - counts)[labels[order]]
    of_its_label = counts[labels[order]]
    share_taken = np.where(turn, (turn + 0.5) / of_its_label, 0)
    places = split.places.copy()
    places[train[order[np.lexsort((ranks[order], share_taken))[most:]]]] = NOWHERE
    note = f"Training on a sample of {most:,} of the {len(train):,} train examples."
    return Split(places, [*split.notes, note])


def divide(keys: np.ndarray, labels: np.ndarray, shares: dict[int, float], seed: int) -> np.ndarray:
    """Each row's part. Rows with equal `keys` are a group, and what `shares` leave is train.

    A group goes with its rarest label. Rare labels choose first, and common ones make up the sizes.
    """
    group_of, sizes, strata, owners, owned = Strata.of(keys, labels, seed)
    is_huge = (sizes > _HUGE * np.median(sizes)) & (sizes > min(shares.values()) * len(keys))
    strata[is_huge] = -1

    parts = np.full(len(sizes), TRAIN, dtype=np.int8)
    owed = dict.fromkeys(shares, 0.0)
    order = np.argsort(strata, kind="stable")[is_huge.sum() :]
    for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        total, usual = sizes[members].sum(), sizes[members].mean()
        # Where groups have several labels, others may serve a part. That is seen to below.
        least = int(len(members) > len(shares) and len(owners) == len(sizes))
        for part, share in shares.items():
            wanted = share * total + np.clip(owed[part], -usual, usual)
            taken = np.searchsorted(np.cumsum(sizes[members]) - sizes[members] / 2, wanted)
            taken = min(max(taken, least), len(members) - 1)
            parts[members[:taken]] = part
            owed[part] += share * total - sizes[members[:taken]].sum()
            members = members[taken:]
    return _with_every_label(parts, sizes, owners, owned, [TRAIN, *shares])[group_of]


def _with_every_label(
    parts: np.ndarray, sizes: np.ndarray, owners: np.ndarray, owned: np.ndarray, used: list[int]
) -> np.ndarray:
    """Moves the fewest rows, so that each label is in train, and in all parts if it can be."""
    # Every group also has one more label, so that no part stays empty.
    owned = np.concatenate([owned, np.full(len(parts), owned.max() + 1)])
    owners = np.concatenate([owners, np.arange(len(parts))])
    cells = owned * NOWHERE + parts[owners]  # a label in a part
    held = np.bincount(cells, minlength=(owned.max() + 1) * NOWHERE).reshape(-1, NOWHERE)
    needed = np.zeros_like(held, dtype=bool)
    needed[:, used] = (held.sum(1) >= len(used))[:, None]
    needed[:, TRAIN] = held.sum(1) > 0
    if not (lacking := (needed & (held == 0)).any(1)).any():
        return parts

    from scipy import sparse
    from scipy.optimize import LinearConstraint, milp

    order = np.lexsort((sizes[owners], cells))
    turn = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    is_scarce = lacking | (held.sum(1) <= _MOVABLE)
    movable = np.unique(owners[order[(turn < _MOVABLE) & is_scarce[owned[order]]]])
    moves = np.isin(owners, movable)
    stays = np.bincount(cells[~moves], minlength=held.size).reshape(held.shape)
    open_cells = np.flatnonzero(needed & (stays == 0))
    # A variable for each movable group in each part, and one for each need that cannot be met.
    has = sparse.csr_array(
        (np.ones(moves.sum()), (owned[moves], np.searchsorted(movable, owners[moves]))),
        (len(held), len(movable)),
    )
    serves = sparse.kron(has, sparse.eye_array(NOWHERE), "csr")[open_cells]
    once = sparse.kron(sparse.eye_array(len(movable)), np.ones((1, NOWHERE)))
    # The fraction breaks ties by the seed, and not by the solver.
    costs = (sizes[movable] + movable / len(parts) / 10)[:, None] * (1 + np.arange(NOWHERE) / 99)
    costs[np.arange(len(movable)), parts[movable]] = 0
    unmet = np.where(open_cells % NOWHERE == TRAIN, 3, 1) * 3.0 * (sizes[movable].sum() + 1)
    matrix = sparse.block_array([[once, None], [serves, sparse.eye_array(len(open_cells))]])
    most = np.concatenate([np.ones(len(movable)), np.full(len(open_cells), np.inf)])
    allowed = np.tile(np.isin(np.arange(NOWHERE), used), len(movable))
    chosen = milp(
        np.concatenate([costs.ravel(), unmet]),
        constraints=LinearConstraint(matrix, 1, most),
        integrality=np.ones(matrix.shape[1]),
        bounds=(0, np.concatenate([allowed, np.ones(len(open_cells))])),
        options={"node_limit": 1000},
    ).x
    if chosen is not None:
        parts[movable] = chosen[: costs.size].reshape(costs.shape).argmax(1)
    return parts


def _shuffled(keys: np.ndarray, seed: int) -> np.ndarray:
    """SplitMix64's mixing, which unlike a library's generator will never change."""
    mixed = keys.view(np.uint64) + np.uint64(int(content_key(seed)[:16], 16))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed


def linked_documents(sentences: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """One key for all the documents that a chain of shared sentences connects."""
    from scipy.sparse import coo_array, csgraph

    keys, ends = np.unique(np.stack([sentences, documents]), return_inverse=True)
    links = coo_array((np.ones(len(sentences), dtype=bool), ends), (len(keys), len(keys)))
    component = csgraph.connected_components(links, directed=False)[1]
    return keys[np.unique(component, return_index=True)[1]][component[ends[0]]]
