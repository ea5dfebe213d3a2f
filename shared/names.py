"""What graphs and cells are called."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recli.shared.errors import InputError
from recli.shared.registry import GRAPHS, NAME, SEMANTIC_GRAPHS

PAPER_GRAPHS = [
    *("chain", "fully", "syn", "sem", "highsyn"),
    *("chain+syn", "chain+sem", "fully+syn", "fully+sem", "syn+sem"),
    *("chain+highsyn", "fully+highsyn", "highsyn+sem"),
    *("chain+syn+sem", "fully+syn+sem", "chain+highsyn+sem", "fully+highsyn+sem"),
]
KNOWLEDGE_FEATURES = ("none", "wikidata-nodes", "wikidata-path", "wordnet-nodes")
PRESETS = ("best", "paper", "thesis")

_GRAPH_TITLES = {
    "none": "no graph",
    "random": "random tree",
    "chain": "word order",
    "fully": "all word pairs",
    "syn": "syntax",
    "highsyn": "higher-order syntax",
    "sem": "semantic roles",
    "dm": "DM",
    "pas": "PAS",
    "psd": "PSD",
}
_TITLES = {
    "gnn": "",
    "finetune": "fine-tuned",
    "bow": "bag of words",
    "pooled-gcn": "pooled GCN",
    "words-mlp": "word baseline",
    "kg-mlp": "entity baseline",
    "none": "",
    "wordnet-nodes": "WordNet entities",
    "wikidata-nodes": "Wikidata entities",
    "wikidata-path": "Wikidata paths",
}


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
    if not NAME.fullmatch(name):
        raise InputError(f"The name {name!r} must be up to 40 letters, digits, - and _.")
    if name in (taken or (*GRAPHS, "sem", "paper")):
        raise InputError(f"The name {name!r} is built in, or a plug-in's. Choose another.")
    return name


@dataclass(frozen=True)
class Axes:
    """What sets a cell apart from the others of its grid."""

    model: str
    graph: str  # empty for a model that reads none
    features: str  # likewise
    kg: str
    varied: dict[str, Any]

    @property
    def name(self) -> str:
        """The short one, in the words of the flags, without the usual model and `kg`."""
        usual = {"model": "gnn", "graph": "", "features": "", "kg": "none"}
        parts = [own for axis, value in usual.items() if (own := getattr(self, axis)) != value]
        return " ".join(parts + self._varied)

    def title(self, among: Iterable[Axes] = ()) -> str:
        """As people read it.

        >>> Axes("gnn", "none", "bert", "none", {}).title()
        'BERT, no graph'
        """
        graph = " + ".join(_GRAPH_TITLES.get(part, part) for part in self.graph.split("+"))
        model, kg = (_TITLES.get(name, name) for name in (self.model, self.kg))
        return ", ".join(
            filter(None, [self.features_title(among), model, graph, kg, *self._varied])
        )

    def features_title(self, among: Iterable[Axes] = ()) -> str:
        """A model's name without its owner or its path, unless another cell's is then the same."""
        short, others = Path(self.features).name, {c.features for c in among} - {self.features}
        if any(Path(other).name == short for other in others):
            return self.features
        return {"bert": "BERT", "glove": "GloVe"}.get(self.features, short)

    @property
    def _varied(self) -> list[str]:
        return [f"{key}={str(value).lower()}" for key, value in sorted(self.varied.items())]
