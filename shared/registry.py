"""The graphs, layers, models, readers and metrics that recli knows by name."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from recli.shared.errors import unknown


@dataclass(frozen=True)
class Reader:
    """A layout of data file. A file that begins like no reader's is a table."""

    begins: str  # a regular expression
    read: Callable[..., Any] | str  # is given a `TextFile`, and yields an `Entry` for each example


class Registry(Mapping[str, Any]):
    """Code may be given as `module:name`, so that checking a name imports no torch."""

    def __init__(self, kind: str, built_in: dict[str, Any]) -> None:
        self.kind, self.built_in = kind, built_in

    def __getitem__(self, name: str) -> Any:
        return resolved(self.built_in[self.checked(name)])

    def __contains__(self, name: object) -> bool:
        return name in self.built_in

    def __iter__(self) -> Iterator[str]:
        return iter(self.built_in)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def checked(self, name: str) -> str:
        if name.lower() not in self:
            raise unknown(self.kind, name, self)
        return name.lower()


def resolved(given: Any) -> Any:
    return pkgutil.resolve_name(given) if isinstance(given, str) else given


GRAPHS = Registry(
    "graph",
    {
        "none": "recli.worker.pipeline.graphs.controls:none",
        "random": "recli.worker.pipeline.graphs.controls:random_tree",
        "chain": "recli.worker.pipeline.graphs.sequence:chain",
        "fully": "recli.worker.pipeline.graphs.sequence:fully",
        "syn": "recli.worker.pipeline.graphs.syntax:syn",
        "highsyn": "recli.worker.pipeline.graphs.syntax:highsyn",
    },
)
LAYERS = Registry(
    "layer",
    {
        "gcn": "recli.worker.models.layers.gcn:GCN",
        "rgcn": "recli.worker.models.layers.rgcn:RGCN",
        "rgat": "recli.worker.models.layers.rgat:RGAT",
        "sgc": "recli.worker.models.layers.gcn:SGC",
    },
)
MODELS = Registry(
    "model",
    {
        "gnn": "recli.shared.specs.models:GnnConfig",
        "pooled-gcn": "recli.shared.specs.models:PooledConfig",
        "words-mlp": "recli.shared.specs.models:WordsConfig",
        "kg-mlp": "recli.shared.specs.models:EntitiesConfig",
    },
)
READERS = Registry(
    "reader",
    {
        name: Reader(begins, f"recli.shared.datasets.formats.{name}:{name}_entries")
        for name, begins in {
            "fewrel": r'\s*\{\s*"[^"]*"\s*:\s*\[\s*\{\s*"(tokens|h|t)"',
            "trex": r'\s*\[\s*\{(?=[^\0]*?"sentences_boundaries")',
            "opennre": r'[\s\[]*\{[^\0]{0,99999}?"h"\s*:\s*\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*?"pos"',
            "tacred": r'[\s\[]*\{(?=[^\0]{0,99999}?"subj_start"\s*:)[^\0]{0,99999}?"token"\s*:',
            "semeval": r'\s*\d+[ \t]+".*"[ \t]*([\r\n]|$)',
        }.items()
    },
)
METRICS = Registry(
    "metric",
    {
        name: f"recli.shared.metrics:{name.upper()}"
        for name in ("official_f1", "macro_f1", "micro_f1", "weighted_f1", "accuracy")
    },
)
