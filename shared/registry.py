"""Graphs, layers, models, readers and metrics by name: recli's own, and those of plug-ins."""

import importlib
import logging
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from recli.shared.errors import InputError, unknown
from recli.shared.hashing import content_key, file_digest

log = logging.getLogger("recli")

ENTRY_POINTS = "recli.plugins"
# Their edges come from a parser or a file. Users can register more under names of their own.
SEMANTIC_GRAPHS = ("sem", "dm", "pas", "psd")
OWN_LAYERS = ("gcn", "rgcn", "rgat", "sgc")  # the others are PyTorch Geometric's
NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")


@dataclass(frozen=True)
class Reader:
    """A layout of data file. A file that begins like no reader's is a table."""

    begins: str  # a regular expression
    read: Callable[..., Any] | str  # is given a `TextFile`, and yields an `Entry` for each example


@dataclass(frozen=True, kw_only=True)
class Plugin:
    """What a package adds to recli, each by the name that users will type.

    Any value may be the text `module:name`, which is imported only where it is used.

    >>> Plugin(graphs={"skip": "my_package.graphs:skip"}).graphs
    {'skip': 'my_package.graphs:skip'}
    """

    graphs: Mapping[str, Any] = field(default_factory=dict)
    layers: Mapping[str, Any] = field(default_factory=dict)
    models: Mapping[str, Any] = field(default_factory=dict)
    readers: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, Any] = field(default_factory=dict)


class Registry(Mapping[str, Any]):
    """Plug-ins are looked for only when recli's own names do not suffice."""

    def __init__(self, kind: str) -> None:
        self.kind, self.built_in = kind, getattr(BUILT_IN, f"{kind}s")

    def __getitem__(self, name: str) -> Any:
        owner = self._owner(name := self.checked(name))
        try:
            return resolved(
                getattr(installed()[owner] if owner else BUILT_IN, f"{self.kind}s")[name]
            )
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"The {self.kind} {name!r} of {owner or 'recli'} does not load: {error}. "
                "Mend that package, or install what it needs."
            ) from error

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or bool(self._owner(name))

    def __iter__(self) -> Iterator[str]:
        yield from self.built_in
        for plugin in installed().values():
            yield from getattr(plugin, f"{self.kind}s")

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def checked(self, name: str) -> str:
        if name.lower() not in self:
            raise unknown(self.kind, name, self)
        return name.lower()

    def owners(self, *names: object) -> set[str]:
        """The plug-ins that these names come from, as `installed` names them."""
        return {owner for name in names if (owner := self._owner(name))}

    def _owner(self, name: object) -> str | None:
        plugins = {} if name in self.built_in else installed()
        return next(
            (own for own, p in plugins.items() if name in getattr(p, f"{self.kind}s")), None
        )


def resolved(given: Any) -> Any:
    return pkgutil.resolve_name(given) if isinstance(given, str) else given


@cache
def installed() -> dict[str, Plugin]:
    """By `package==version+digest`. One that is broken is named, and left out."""
    from importlib.metadata import entry_points

    importlib.invalidate_caches()
    found: dict[str, Plugin] = {}
    for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.value):
        assert point.dist
        try:
            _check(plugin := point.load(), [BUILT_IN, *found.values()])
            name = f"{point.dist.name}=={point.dist.version}+{_digest(point.module)}"
            if name in found:
                raise ValueError("its package has another entry point; keep one")
            found[name] = plugin
        except Exception as error:  # noqa: BLE001  # a plug-in must not take recli down with it
            log.warning("The plug-in %s is left out: %s", point.dist.name, error)
    return found


def require(plugins: Iterable[str]) -> None:
    for wanted in plugins:
        if wanted not in installed():
            raise InputError(
                f"This needs the plug-in {wanted}, which is missing here or has changed. "
                "Install it as it was, or submit the grid again."
            )


def _check(plugin: object, others: list[Plugin]) -> None:
    if not isinstance(plugin, Plugin):
        raise TypeError("its entry point must name a recli.plugins.Plugin")
    for kind, named in vars(plugin).items():
        taken = {name for other in others for name in getattr(other, kind)}
        for name in named:
            if not NAME.fullmatch(name):
                raise ValueError(f"{name!r} must be up to 40 small letters, digits, - and _")
            if name in taken or (kind == "graphs" and name in (*SEMANTIC_GRAPHS, "paper")):
                raise ValueError(f"there is already one called {name!r} among the {kind}")


def _digest(module: str) -> str:
    """Of its package's code, so that an edit never meets the results from before it."""
    top = sys.modules[module.partition(".")[0]]
    folders = getattr(top, "__path__", ())
    files = [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
    return content_key([file_digest(file) for file in files or [Path(str(top.__file__))]])[:8]


_GRAPHS, _LAYERS = "recli.worker.pipeline.graphs", "recli.worker.models.layers"
_BEGINNINGS = {
    "fewrel": r'\s*\{\s*"[^"]*"\s*:\s*\[\s*\{\s*"(tokens|h|t)"',
    "trex": r'\s*\[\s*\{(?=[^\0]*?"sentences_boundaries")',
    "opennre": r'[\s\[]*\{[^\0]{0,99999}?"h"\s*:\s*\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*?"pos"',
    "tacred": r'[\s\[]*\{(?=[^\0]{0,99999}?"subj_start"\s*:)[^\0]{0,99999}?"token"\s*:',
    "semeval": r'\s*\d+[ \t]+".*"[ \t]*([\r\n]|$)',
}
BUILT_IN = Plugin(
    graphs={
        "none": f"{_GRAPHS}.controls:none",
        "random": f"{_GRAPHS}.controls:random_tree",
        **{name: f"{_GRAPHS}.sequence:{name}" for name in ("chain", "fully")},
        **{name: f"{_GRAPHS}.syntax:{name}" for name in ("syn", "highsyn")},
    },
    layers={
        **{name: f"{_LAYERS}.{name}:{name.upper()}" for name in ("gcn", "rgcn", "rgat")},
        "sgc": f"{_LAYERS}.gcn:SGC",
        **{name: f"{_LAYERS}.pyg:{name}" for name in ("sage", "gat", "gin", "transformer")},
    },
    models={
        "gnn": "recli.shared.specs.models:GnnConfig",
        "finetune": "recli.shared.specs.finetune:FinetuneConfig",
        "pooled-gcn": "recli.shared.specs.models:PooledConfig",
        "bow": "recli.shared.specs.models:BowConfig",
        "words-mlp": "recli.shared.specs.models:WordsConfig",
        "kg-mlp": "recli.shared.specs.models:EntitiesConfig",
    },
    readers={
        name: Reader(begins, f"recli.shared.datasets.formats.{name}:{name}_entries")
        for name, begins in _BEGINNINGS.items()
    },
    metrics={
        name: f"recli.shared.metrics:{name.upper()}"
        for name in ("official_f1", "macro_f1", "micro_f1", "weighted_f1", "accuracy")
    },
)
GRAPHS, LAYERS, MODELS = Registry("graph"), Registry("layer"), Registry("model")
READERS, METRICS = Registry("reader"), Registry("metric")
