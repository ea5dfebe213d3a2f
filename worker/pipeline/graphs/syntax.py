"""Graphs from the dependency tree."""

import numpy as np

from recli.worker.inputs.graph import Graph, union
from recli.worker.inputs.parses import ROOT, Parses
from recli.worker.inputs.ragged import numbered, offsets_of, select


def syn(parses: Parses) -> Graph:
    dependents = np.flatnonzero(parses.heads != ROOT)
    names, kind = numbered(parses.relations[token] for token in dependents.tolist())
    edges = np.stack([parses.heads[dependents], dependents, kind]).astype(np.int32)
    return Graph(edges, tuple(names))


def highsyn(parses: Parses) -> Graph:
    """`syn`, and an edge for each path of two or three steps that descends at least half way."""
    heads = parses.heads
    dependents = np.flatnonzero(heads != ROOT)
    by_head = dependents[np.argsort(heads[dependents], kind="stable")]
    first_child = offsets_of(np.bincount(heads[dependents], minlength=len(heads)))

    def descend(start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        children, path = select(first_child, end)
        return start[path], by_head[children]

    ancestor = descend(heads[dependents], dependents)
    one, other = descend(dependents, heads[dependents])
    sister = one[one != other], other[one != other]
    return union(
        [
            syn(parses),
            Graph.of_one_type("ancestor", *ancestor),  # i → x → j
            Graph.of_one_type("sister", *sister, symmetric=True),  # i ← x → j
            Graph.of_one_type("far-ancestor", *descend(*ancestor)),  # i → x → y → j
            Graph.of_one_type("aunt", *descend(*sister)),  # i ← x → y → j
        ]
    )
