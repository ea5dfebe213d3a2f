"""A named graph, or a union of them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from recli.shared.errors import RecliError
from recli.shared.registry import GRAPHS
from recli.worker.inputs.graph import Graph, union
from recli.worker.inputs.parses import Parses
from recli.worker.inputs.ragged import owner_of


def build_graph(name: str, parses: Parses, semantic: Mapping[str, Graph] | None = None) -> Graph:
    """`semantic` has the parts that do not follow from `parses`."""
    given = semantic or {}
    parts = {part: given.get(part) or _built(part, parses) for part in name.split("+")}
    return union([graph.named(part) for part, graph in parts.items()])


def _built(name: str, parses: Parses) -> Graph:
    """A plug-in's is checked: an edge between two examples would leak one into the other."""
    graph = GRAPHS[name](parses)
    if name in GRAPHS.built_in:
        return graph
    if not isinstance(graph, Graph):
        raise RecliError(f"The graph {name} gave {type(graph).__name__}. Return a Graph.")
    ends, kinds = graph.edges[:2], graph.edges[2]
    owners = owner_of(parses.offsets, ends)
    is_outside = ((ends < 0) | (ends >= len(parses.words))).any(0)
    is_wrong = is_outside | (owners[0] != owners[1]) | (kinds < 0) | (kinds >= len(graph.types))
    if is_wrong.any():
        source, target = ends[:, is_wrong.argmax()]
        raise RecliError(
            f"The graph {name} has an edge from token {source} to token {target}. Each edge needs "
            "two tokens of one sentence, numbered as in `parses.ranges()`, and one of its types."
        )
    return replace(graph, edges=graph.edges.astype(np.int32))
