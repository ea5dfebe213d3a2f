"""A named graph, or a union of them."""

from collections.abc import Mapping

from recli.shared.registry import GRAPHS
from recli.worker.inputs.graph import Graph, union
from recli.worker.inputs.parses import Parses


def build_graph(name: str, parses: Parses, semantic: Mapping[str, Graph] | None = None) -> Graph:
    """`semantic` has the parts that do not follow from `parses`."""
    given = semantic or {}
    parts = {part: given.get(part) or GRAPHS[part](parses) for part in name.split("+")}
    return union([graph.named(part) for part, graph in parts.items()])
