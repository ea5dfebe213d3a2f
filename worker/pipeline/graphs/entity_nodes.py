"""Adds knowledge-graph nodes, and the paths between them, to each example's graph."""

from dataclasses import dataclass, replace

import numpy as np

from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.graph import Graph, union
from recli.worker.inputs.ragged import expand, offsets_of

FALLBACK = 0  # the row of an entity that the graph lacks. Its vector is zero, the mean of all.
_MOST_PROPERTIES, _FEWEST_EDGES = 64, 10  # rarer properties share a type


@dataclass(frozen=True)
class Knowledge:
    offsets: np.ndarray  # of each example's nodes: the subject's, the object's, the inner ones
    rows: np.ndarray  # each node's entity vector
    edges: np.ndarray  # rows: example, head and tail among its nodes, property
    properties: tuple[str, ...]

    def without_paths(self) -> "Knowledge":
        ends = (self.offsets[:-1, None] + np.arange(2)).ravel()
        return Knowledge(np.arange(0, len(ends) + 1, 2), self.rows[ends], self.edges[:, :0], ())

    @property
    def is_covered(self) -> np.ndarray:
        """For each example, whether its subject and its object have a vector."""
        return self.without_paths().rows.reshape(-1, 2) != FALLBACK

    @property
    def hops(self) -> np.ndarray:
        """The length of each example's path, or 0."""
        inner = np.diff(self.offsets) - 2
        return np.where(inner > 0, inner + 1, 0)


def with_knowledge(
    graphs: ExampleGraphs, knowledge: Knowledge, merges_rare: bool = True
) -> ExampleGraphs:
    """The entity vectors must follow the tokens' among the features."""
    tokens, added = np.diff(graphs.offsets), np.diff(knowledge.offsets)
    offsets = offsets_of(tokens + added)
    first_added = offsets[:-1] + tokens
    node_of, extra = expand(offsets[:-1], tokens)[0], expand(first_added, added)[0]

    def spread(values: np.ndarray, for_extra: np.ndarray | int) -> np.ndarray:
        result = np.empty((offsets[-1], *values.shape[1:]), values.dtype)
        result[node_of], result[extra] = values, for_extra
        return result

    spans = graphs.spans + knowledge.offsets[:-1, None, None]
    ends, kinds = node_of[graphs.graph.edges[:2]], graphs.graph.edges[2]
    edges = np.vstack([ends, kinds]).astype(np.int32)
    parts = [replace(graphs.graph, edges=edges)]
    for role, name in enumerate(("subject", "object")):
        mention, example = expand(spans[:, role, 0], spans[:, role, 1] - spans[:, role, 0])
        parts.append(Graph.of_one_type(name, first_added[example] + role, mention).named("kg"))
    example, *ends, property = knowledge.edges
    path = Graph(
        np.vstack([first_added[example] + ends, property]).astype(np.int32), knowledge.properties
    )
    path = path.with_common_types(_MOST_PROPERTIES, _FEWEST_EDGES) if merges_rare else path
    parts.append(path.named("fact"))
    return ExampleGraphs(
        union(parts),
        offsets,
        spread(graphs.rows, len(graphs.rows) + knowledge.rows),
        spread(graphs.is_token, False),
        spread(graphs.kept, True),
        node_of[graphs.entities],
        spans,
        spread(graphs.tags, 0),
        graphs.tag_names,
        graphs.passages,
    )
