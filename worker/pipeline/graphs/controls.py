"""Graphs without information, which show whether structure helps at all."""

import zlib

import numpy as np

from recli.worker.inputs.graph import Graph
from recli.worker.inputs.parses import Parses


def none(parses: Parses) -> Graph:
    return Graph()


def random_tree(parses: Parses) -> Graph:
    """Tokens join the tree in a random order, each below a random token that is already in it.

    The sentence's words are the seed, so it has the same tree in every dataset and every run.
    """
    sources, targets = [], []
    for start, words in zip(parses.offsets, parses.sentences(), strict=False):
        # Unlike Generator, RandomState promises the same numbers in every NumPy version.
        random = np.random.RandomState(zlib.crc32(" ".join(words).encode()))
        order = start + random.permutation(len(words))
        sources.append(order[random.randint(np.arange(1, len(words)))])
        targets.append(order[1:])
    return Graph.of_one_type("child", np.concatenate(sources), np.concatenate(targets))
