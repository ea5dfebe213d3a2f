"""A dataset's typed edges, unions of graphs and the three edge switches."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from recli.worker.inputs.ragged import numbered

SELF_LOOP = "self"
RARE = "rare"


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

    @classmethod
    def of_edges(cls, edges: Iterable[tuple[int, int, str]]) -> "Graph":
        """From each edge's source token, target token and type.

        >>> Graph.of_edges([(0, 2, "second"), (1, 3, "second")]).types
        ('second',)
        """
        listed = list(edges)
        names, kinds = numbered(str(name) for *_, name in listed)
        ends = np.array([edge[:2] for edge in listed], dtype=np.int32).reshape(-1, 2)
        return cls(np.vstack([ends.T, kinds]), tuple(names))

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> "Graph":
        types, symmetric = tuple(meta["types"]), tuple(meta["symmetric"])
        return cls(arrays["edges"], types, symmetric, meta["clique_type"])

    def stored(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """An artifact's arrays and JSON."""
        meta = {"types": self.types, "symmetric": self.symmetric, "clique_type": self.clique_type}
        return {"edges": self.edges}, meta

    def with_common_types(self, most: int, fewest_edges: int = 1) -> "Graph":
        """Up to `most` of the commonest types stay apart, and the others share one."""
        counts = np.bincount(self.edges[2], minlength=len(self.types))
        commonest = np.argsort(-counts, kind="stable")[:most]
        common = np.sort(commonest[counts[commonest] >= fewest_edges])
        renumbered = np.full(len(self.types), len(common), dtype=np.int32)
        renumbered[common] = np.arange(len(common))
        rare = (RARE,) if counts[common].sum() < counts.sum() else ()
        kinds = renumbered[self.edges[2]]
        edges = np.vstack([self.edges[:2], kinds])
        return Graph(edges, tuple(self.types[kind] for kind in common) + rare)

    def retyped(self, types: Sequence[str]) -> "Graph":
        """With a trained model's types. Another becomes its source's rare type, or is dropped."""

        def number(name: str) -> int:
            rare = f"{name.partition(':')[0]}:{RARE}" + ":reverse" * name.endswith(":reverse")
            return next((types.index(known) for known in (name, rare) if known in types), -1)

        numbers = np.array([number(name) for name in self.types], dtype=np.int32)
        kinds = numbers[self.edges[2]]
        edges = np.vstack([self.edges[:2], kinds])
        clique = None if self.clique_type is None else int(numbers[self.clique_type])
        return Graph(edges[:, edges[2] >= 0], tuple(types), clique_type=clique)

    def named(self, source: str) -> "Graph":
        """With the source in front of each type, so that a union keeps its parts apart."""
        return replace(
            self,
            types=tuple(f"{source}:{name}" for name in self.types),
            symmetric=tuple(f"{source}:{name}" for name in self.symmetric),
        )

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
        is_reversed = directed[self.edges[2]]
        source, target, kind = self.edges[:, is_reversed]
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
