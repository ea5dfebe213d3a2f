"""What graphs and cells are called."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from recli.shared.errors import InputError
from recli.shared.registry import GRAPHS

# Their edges come from a parser or a file. Users can register more under names of their own.
SEMANTIC_GRAPHS = ("sem", "dm", "pas", "psd")
PAPER_GRAPHS = [
    *("chain", "fully", "syn", "sem", "highsyn"),
    *("chain+syn", "chain+sem", "fully+syn", "fully+sem", "syn+sem"),
    *("chain+highsyn", "fully+highsyn", "highsyn+sem"),
    *("chain+syn+sem", "fully+syn+sem", "chain+highsyn+sem", "fully+highsyn+sem"),
]
KNOWLEDGE_FEATURES = ("none", "wikidata-nodes", "wikidata-path", "wordnet-nodes")
PRESETS = ("paper", "thesis")


def canonical_graph(name: str) -> str:
    """The one spelling of a union, so that `syn+fully` and `fully+syn` are one cell."""
    parts = {part.strip().lower() for part in name.split("+")} - {"none"}
    known = [part for part in (*GRAPHS.built_in, *SEMANTIC_GRAPHS) if part in parts]
    return "+".join(known + sorted(parts - {*known})) or "none"


def semantic_parts(graph: str) -> list[str]:
    return [part for part in graph.split("+") if part not in GRAPHS]


def own_name(name: str, taken: Collection[str] = ()) -> str:
    """A name for something that a user registers; by default, for a semantic graph."""
    name = name.strip().lower()
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise InputError(f"The name {name!r} must be up to 40 letters, digits, - and _.")
    if name in (taken or (*GRAPHS, "sem")):
        raise InputError(f"The name {name!r} is built in. Choose another.")
    return name


@dataclass(frozen=True)
class Axes:
    """What sets a cell apart from the others of its grid."""

    model: str
    graph: str  # empty for a model that reads none
    features: str
    kg: str
    varied: dict[str, Any]

    @property
    def name(self) -> str:
        """Without the usual model and the usual knowledge graph."""
        usual = {"model": "gnn", "graph": "", "features": "", "kg": "none"}
        parts = [own for axis, value in usual.items() if (own := getattr(self, axis)) != value]
        return " ".join(parts + [f"{k}={str(v).lower()}" for k, v in sorted(self.varied.items())])
