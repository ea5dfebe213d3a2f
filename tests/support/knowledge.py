"""Knowledge graphs in the stored form, and back out of it."""

import numpy as np

from recli.shared.arrays import Artifact
from recli.shared.knowledge.lookup import Names


def stored(triples, entities):
    """What an import gives for triples of numbers, made without a database so that it is quick."""
    edges = sorted(
        {edge for h, p, t in triples if h != t for edge in ((2 * h, t, p), (2 * t + 1, h, p))}
    )
    rows, neighbour, property = np.array(edges, dtype=np.int32).reshape(-1, 3).T
    arrays = {"neighbour": neighbour.copy(), "property": property.copy()}
    arrays["first"] = np.searchsorted(rows, np.arange(2 * entities + 1))
    return Artifact(arrays, {"properties": [f"p{n}" for n in range(property.max(initial=0) + 1)]})


def triples_in(graph):
    names, arrays = Names(graph), graph.arrays
    rows = np.repeat(np.arange(len(arrays["first"]) - 1), np.diff(arrays["first"]))
    return {
        (names[row // 2].decode(), graph.meta["properties"][p], names[tail].decode())
        for row, p, tail in zip(rows, arrays["property"], arrays["neighbour"], strict=True)
        if row % 2 == 0
    }
