"""All that a model reads about a dataset's examples, but their features."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from recli.worker.inputs.entity_paths import EntityPaths
from recli.worker.inputs.graph import Graph
from recli.worker.inputs.parses import ROOT, Parses, Passage
from recli.worker.inputs.ragged import expand, numbered, owner_of

POS, NER, MASK = range(3)  # the columns of `tags`
ROLES = ("subject", "object")


@dataclass(frozen=True)
class ExampleGraphs:
    """An example's nodes are its tokens in order, and then any knowledge-graph nodes."""

    graph: Graph
    offsets: np.ndarray  # of each example's nodes
    rows: np.ndarray  # each node's place among the features
    is_token: np.ndarray
    kept: np.ndarray  # False for the nodes that are too far off the entities' path
    entities: np.ndarray  # the node that stands for each example's subject and object
    spans: np.ndarray  # (example, subject or object, first node or exclusive end)
    tags: np.ndarray  # per node, places in `tag_names`; 0 is no tag
    tag_names: list[list[str]]
    passages: Sequence[Passage] = ()  # for a model that reads text. They are not stored

    @classmethod
    def of(
        cls, parses: Parses, graph: Graph, off_path: int | None = None, entities: str = "distinct"
    ) -> "ExampleGraphs":
        """Given `off_path`, only the tokens within so many steps of the entities' path are kept.

        `entities` says which token stands for each: its `head`, or a `distinct` one.
        """
        every = np.ones(len(parses.words), dtype=bool)
        kept = every
        if off_path is not None:
            kept = EntityPaths(graph, parses.offsets, parses.spans).within(off_path)
            graph = replace(graph, edges=graph.edges[:, kept[graph.edges[:2]].all(0)])
        rows, tokens = np.arange(len(every)), parses.entity_tokens(entities == "distinct")
        return cls(graph, parses.offsets, rows, every, kept, tokens, parses.spans, *_tags(parses))

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], meta: dict[str, Any]) -> "ExampleGraphs":
        own: dict[str, Any] = {name: array for name, array in arrays.items() if name != "edges"}
        return cls(Graph.from_stored(arrays, meta), **own, tag_names=meta["tag_names"])

    def stored(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        arrays, meta = self.graph.stored()
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays |= {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return arrays, meta | {"tag_names": self.tag_names}

    def copies(self, example: int, count: int) -> "ExampleGraphs":
        """One example alone, `count` times over."""
        start, end = self.offsets[example : example + 2]
        shifts = np.arange(count) * (end - start) - start
        own = self.graph.edges[:, (start <= self.graph.edges[1]) & (self.graph.edges[1] < end)]
        edges = np.tile(own, count)
        edges[:2] += np.repeat(shifts, own.shape[1]).astype(np.int32)
        nodes = np.tile(np.arange(start, end), count)
        return ExampleGraphs(
            replace(self.graph, edges=edges),
            np.arange(count + 1) * (end - start),
            self.rows[nodes],
            self.is_token[nodes],
            self.kept[nodes],
            self.entities[example] + shifts[:, None],
            self.spans[example] + shifts[:, None, None],
            self.tags[nodes],
            self.tag_names,
            [*self.passages[example : example + 1]] * count,
        )

    def switched(self, **switches: bool) -> "ExampleGraphs":
        return replace(self, graph=self.graph.switched(len(self.rows), **switches))


def count_oddities(parses: Parses, graph: Graph) -> dict[str, int]:
    """The examples that are kept although their graph is not one piece."""
    roots = np.add.reduceat(parses.heads == ROOT, parses.offsets[:-1], dtype=np.int64)
    counts = {"examples": len(roots), "several_roots": 0, "no_edges": 0, "no_path": 0}
    if any(name.startswith(("syn:", "highsyn:")) for name in graph.types):
        counts["several_roots"] = int((roots > 1).sum())
    if graph.clique_type is None:
        counts["no_edges"] = len(roots) - len(np.unique(owner_of(parses.offsets, graph.edges[0])))
        counts["no_path"] = int((~EntityPaths(graph, parses.offsets, parses.spans).is_joined).sum())
    return counts


def _tags(parses: Parses) -> tuple[np.ndarray, list[list[str]]]:
    """A mention's own type, where the data gives one, replaces the tagger's."""
    ner, masks = list(parses.ner), [""] * len(parses.words)
    spans = parses.spans.reshape(-1, 2)
    for token, mention in zip(*expand(spans[:, 0], spans[:, 1] - spans[:, 0]), strict=True):
        ner[token] = parses.types[mention] or ner[token]
        masks[token] = f"{ROLES[mention % 2]} {parses.types[mention]}".strip()
    columns = [numbered(["", *column]) for column in (parses.pos, ner, masks)]
    return np.stack([numbers[1:] for _, numbers in columns], 1), [names for names, _ in columns]
