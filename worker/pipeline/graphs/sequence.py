"""Graphs that need only the order of the tokens."""

import numpy as np

from recli.worker.inputs.graph import Graph
from recli.worker.inputs.parses import Parses


def chain(parses: Parses) -> Graph:
    source = np.delete(np.arange(len(parses.words)), parses.offsets[1:] - 1)
    return Graph.of_one_type("next", source, source + 1)


def fully(parses: Parses) -> Graph:
    return Graph(types=("other",), symmetric=("other",), clique_type=0)
