"""A dataset's typed edges, unions of graphs and the three edge switches."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shared.catalog import GRAPHS
from worker.graphs.parses import Parses

SELF_LOOP = "self"


def _no_edges() -> np.ndarray:
    return np.empty((3, 0), dtype=np.int32)


@dataclass(frozen=True)
class Graph:
    """Edges between the tokens of a `Parses`. Messages flow from source to target."""

    edges: np.ndarray = field(default_factory=_no_edges)  # rows: source, target, type
    types: tuple[str, ...] = ()
    symmetric: tuple[str, ...] = ()  # types that already hold the reverse of each edge
    # The type of an edge from every token to every other of its sentence. These are never listed.
    clique_type: int | None = None

    @classmethod
    def of_one_type(
        cls, name: str, source: np.ndarray, target: np.ndarray, symmetric: bool = False
    ) -> "Graph":
        edges = np.stack([source, target, np.zeros_like(source)]).astype(np.int32)
        return cls(edges, (name,), (name,) if symmetric else ())

    def switched(
        self, tokens: int, *, reverse_edges: bool, self_loops: bool, edge_labels: bool
    ) -> "Graph":
        """Reverse edges get types of their own. Without labels, only self-loops stay apart."""
        graph = union([self, self._reversed()]) if reverse_edges else self
        if not edge_labels:
            edges = graph.edges * np.array([[1], [1], [0]], dtype=np.int32)
            graph = Graph(edges, ("edge",), clique_type=None if self.clique_type is None else 0)
        if self_loops:
            every = np.arange(tokens)
            graph = union([graph, Graph.of_one_type(SELF_LOOP, every, every, symmetric=True)])
        return graph

    def _reversed(self) -> "Graph":
        directed = np.array([name not in self.symmetric for name in self.types], dtype=bool)
        source, target, kind = self.edges[:, directed[self.edges[2]]]
        edges = np.stack([target, source, (np.cumsum(directed) - 1)[kind]]).astype(np.int32)
        return Graph(edges, tuple(f"{t}:reverse" for t in self.types if t not in self.symmetric))


def union(parts: Sequence[Graph]) -> Graph:
    """Each part keeps its own types, so two tokens can be joined more than once."""
    joined = Graph()
    for part in parts:
        shift = len(joined.types)
        joined = Graph(
            np.hstack([joined.edges, part.edges + np.array([[0], [0], [shift]], dtype=np.int32)]),
            joined.types + part.types,
            joined.symmetric + part.symmetric,
            joined.clique_type if part.clique_type is None else part.clique_type + shift,
        )
    return joined


def build_graph(name: str, parses: Parses) -> Graph:
    return union([_named(part, parses) for part in name.split("+")])


def _named(part: str, parses: Parses) -> Graph:
    graph: Graph = pkgutil.resolve_name(GRAPHS[part])(parses)
    return replace(
        graph,
        types=tuple(f"{part}:{name}" for name in graph.types),
        symmetric=tuple(f"{part}:{name}" for name in graph.symmetric),
    )
