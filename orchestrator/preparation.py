"""Plans the jobs that come before training: parse, encode, find semantic edges, build graphs."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

from orchestrator.defaults import Params
from orchestrator.encoding import choose_features, encoder_name, feature_width, features_identity
from orchestrator.knowledge import KnowledgeSource
from orchestrator.knowledge_plan import KnowledgePlanner, PlannedKnowledge
from orchestrator.planned import Jobs
from orchestrator.semantics import SemanticSource, SemanticSources
from shared.catalog import GRAPHS
from shared.datasets.dataset import Dataset
from shared.downloads.files import GLOVE
from shared.downloads.parsers import Parser
from shared.errors import InputError
from shared.settings import Settings
from shared.store.artifacts import artifact_name

_SHARD_SIZE = 512


def shards_of(size: int) -> list[tuple[int, int]]:
    return [(start, min(start + _SHARD_SIZE, size)) for start in range(0, size, _SHARD_SIZE)]


@dataclass(frozen=True)
class PlannedFeatures:
    shards: list[str]
    ready: str  # the one job that is done when all shards are
    params: dict[str, str] = field(default_factory=dict)


class Preparation:
    """Keys hash sentences and not splits or labels, so another split reuses every artifact."""

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        parser: Parser,
        sources: SemanticSources,
        knowledge: Callable[[], KnowledgeSource] | None,
    ) -> None:
        self.jobs = Jobs()
        self.sources: dict[str, str] = {}  # for each semantic graph, where it comes from
        self._dataset, self._settings, self._sources = dataset, settings, sources
        self._features: dict[tuple[str, str, bool], PlannedFeatures] = {}
        self._edges: dict[str, list[str]] = {}
        self._shards = shards_of(len(dataset.examples))
        self.parses = [self._parse(parser, start, stop) for start, stop in self._shards]
        self._knowledge = KnowledgePlanner(self.jobs, dataset, self.parses, knowledge)
        self._width = cache(lambda features: feature_width(features, settings))

    def knowledge(self, kg: str, features: str, settings: Params) -> PlannedKnowledge:
        return self._knowledge.plan(kg, self._width(features), settings)

    def graph(
        self, name: str, prune: int | None, kg: str, knowledge: PlannedKnowledge | None
    ) -> str:
        parts = [part for part in name.split("+") if part not in GRAPHS]
        semantic = {part: self._semantic(part) for part in parts}
        payload: dict[str, Any] = {
            "graph": name,
            "parses": self.parses,
            "semantic": semantic,
            "prune": prune,
            "entities": "distinct",
        }
        payload["knowledge"] = knowledge and knowledge.nodes
        needs = self.parses + [key for keys in semantic.values() for key in keys]
        return self.jobs.add(
            "graph",
            f"graph {name}"
            + (f" with {kg}" if knowledge else "")
            + ("" if prune is None else f", pruned to {prune}"),
            payload | {"sources": {part: self.sources[part] for part in parts}},
            needs + ([knowledge.nodes["links"]] if knowledge else []),
            0.5,
            identity=payload,
        )

    def features(self, name: str, layers: str, masked: bool) -> PlannedFeatures:
        if (key := (name, layers, masked)) not in self._features:
            self._features[key] = self._glove() if name == "glove" else self._transformer(*key)
        return self._features[key]

    def _parse(self, parser: Parser, start: int, stop: int) -> str:
        sentences = [example.sentence.contents for example in self._dataset.examples[start:stop]]
        return self.jobs.add(
            "parse",
            f"parse examples {start + 1}-{stop}",
            {
                "dataset_hash": self._dataset.hash,
                "start": start,
                "stop": stop,
                "parser": asdict(parser),
            },
            [],
            1 + 0.003 * (stop - start),
            identity=[sentences, *parser.identity],
        )

    def _glove(self) -> PlannedFeatures:
        payload: dict[str, Any] = {"parses": self.parses, "glove": GLOVE.checksum}
        if path := self._settings.glove_path:
            if not path.is_file():
                raise InputError(
                    f"RECLI_GLOVE_PATH is {path}, which is not a file. "
                    "Correct it, or unset it to have GloVe downloaded."
                )
            packed = path.suffix.lower() if path.suffix.lower() in (".gz", ".bz2") else ".txt"
            payload = {
                "parses": self.parses,
                "glove": None,
                "upload": artifact_name("vectors", path, packed),
            }
        key = self.jobs.add("encode", "encode glove", payload, self.parses, 4, "glove")
        return PlannedFeatures([key], key)

    def _transformer(self, name: str, layers: str, masked: bool) -> PlannedFeatures:
        features = choose_features(name, layers, self._settings)
        shards = self._encoded(features, masked)
        # Training jobs wait for this one job, which keeps their dependencies few.
        ready = self.jobs.add("gather", f"gather {name}", {}, shards, 0.1, identity=shards)
        return PlannedFeatures(
            shards, ready, {"encoder_layers": "{}-{}".format(*features["layers"])}
        )

    def _encoded(self, features: dict[str, Any], masked: bool = False) -> list[str]:
        name = encoder_name(features) + (" with masks" if masked else "")
        return [
            self.jobs.add(
                "encode",
                f"encode {name}, examples {start + 1}-{stop}",
                {"parses": [parse], "masked": masked, **features},
                [parse],
                1 + 0.02 * (stop - start),
                name,
                identity=[parse, masked, features_identity(features)],
            )
            for parse, (start, stop) in zip(self.parses, self._shards, strict=True)
        ]

    def _semantic(self, name: str) -> list[str]:
        if name not in self._edges:
            source = self._sources.of(name)
            self.sources[name] = source.description
            self._edges[name] = self._edge_jobs(name, source)
        return self._edges[name]

    def _edge_jobs(self, name: str, source: SemanticSource) -> list[str]:
        method = source.payload["method"]

        def add(title: str, parses: list[str], features: list[str], cost: float) -> str:
            inputs = {"parses": parses, "features": features}
            payload, identity = inputs | source.payload, [inputs, source.identity]
            return self.jobs.add("edges", title, payload, parses + features, cost, method, identity)

        if method == "import":  # one job, so that the import is read once
            return [add(f"align {name}", self.parses, [], 2)]
        encoded = self._encoded(source.features) if source.features else []
        return [
            add(
                f"label {name}, examples {start + 1}-{stop}",
                [self.parses[shard]],
                encoded[shard : shard + 1],
                (0.002 if method == "parser" else 0.1) * (stop - start),
            )
            for shard, (start, stop) in enumerate(self._shards)
        ]
