"""Plans the jobs that come before training: parse, encode and build graphs."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from shared.datasets.dataset import Dataset
from shared.downloads.conda import SPACY_MODEL, SPACY_MODEL_VERSION
from shared.downloads.encoders import BERT, Encoder, encoder_config, resolve_encoder
from shared.downloads.files import GLOVE
from shared.errors import InputError
from shared.hashing import content_key
from shared.settings import Settings
from shared.store.artifacts import artifact_name
from shared.versions import STAGE_VERSIONS

SHARD_SIZE = 512
_BERT_LAYERS = 12


@dataclass(frozen=True)
class PlannedJob:
    key: str  # a hash of all that decides its output
    kind: str
    title: str
    payload: dict[str, Any]
    needs: list[str]
    cost: float  # a guess at its seconds on one core; the time left is calibrated from it
    cost_class: str
    queue: str = "parse"
    rank: int = 0  # within a queue, lower ranks go first


@dataclass(frozen=True)
class PlannedFeatures:
    shards: list[str]
    ready: str  # the one job that is done when all shards are
    params: dict[str, str] = field(default_factory=dict)


class Preparation:
    """Keys hash sentences and not splits or labels, so another split reuses every artifact."""

    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self.jobs: dict[str, PlannedJob] = {}
        self._dataset, self._settings = dataset, settings
        self._encoders: dict[str, tuple[Encoder, int]] = {}
        self._features: dict[tuple[str, str], PlannedFeatures] = {}
        size = len(dataset.examples)
        self._shards = [(at, min(at + SHARD_SIZE, size)) for at in range(0, size, SHARD_SIZE)]
        self._parses = [self._parse(start, stop) for start, stop in self._shards]

    def graph(self, name: str) -> str:
        return self._add(
            "graph", f"graph {name}", {"graph": name, "parses": self._parses}, self._parses, 0.5
        )

    def features(self, name: str, layers: str) -> PlannedFeatures:
        if (name, layers) not in self._features:
            planned = self._glove() if name == "glove" else self._transformer(name, layers)
            self._features[name, layers] = planned
        return self._features[name, layers]

    def _parse(self, start: int, stop: int) -> str:
        sentences = [asdict(example.sentence) for example in self._dataset.examples[start:stop]]
        return self._add(
            "parse",
            f"parse examples {start + 1}-{stop}",
            {"dataset_hash": self._dataset.hash, "start": start, "stop": stop},
            [],
            0.5 + 0.002 * (stop - start),
            identity=[sentences, SPACY_MODEL, SPACY_MODEL_VERSION],
        )

    def _glove(self) -> PlannedFeatures:
        payload: dict[str, Any] = {"parses": self._parses, "glove": GLOVE.checksum}
        if path := self._settings.glove_path:
            if not path.is_file():
                raise InputError(
                    f"RECLI_GLOVE_PATH is {path}, which is not a file. "
                    "Correct it, or unset it to have GloVe downloaded."
                )
            packed = path.suffix.lower() if path.suffix.lower() in (".gz", ".bz2") else ".txt"
            payload = {"parses": self._parses, "upload": artifact_name("vectors", path, packed)}
        key = self._add("encode", "encode glove", payload, self._parses, 4, "glove")
        return PlannedFeatures([key], key)

    def _transformer(self, name: str, layers: str) -> PlannedFeatures:
        if name not in self._encoders:
            encoder = resolve_encoder(name, self._settings)
            self._encoders[name] = encoder, _depth(encoder, self._settings)
        encoder, depth = self._encoders[name]
        first, last = _layer_range(layers, name, depth)
        shards = [
            self._add(
                "encode",
                f"encode {name}, examples {start + 1}-{stop}",
                {"parses": [parse], "encoder": asdict(encoder), "layers": [first, last]},
                [parse],
                1 + 0.02 * (stop - start),
                name,
                identity=[parse, encoder.revision, first, last],
            )
            for parse, (start, stop) in zip(self._parses, self._shards, strict=True)
        ]
        # Training jobs wait for this one job, which keeps their dependencies few.
        gather = PlannedJob(
            content_key("gather", shards), "gather", f"gather {name}", {}, shards, 0.1, "gather"
        )
        self.jobs[gather.key] = gather
        return PlannedFeatures(shards, gather.key, {"encoder_layers": f"{first}-{last}"})

    def _add(
        self,
        kind: str,
        title: str,
        payload: dict[str, Any],
        needs: list[str],
        cost: float,
        variant: str = "",
        identity: object = None,
    ) -> str:
        key = content_key(kind, STAGE_VERSIONS[kind], identity or payload)
        job = PlannedJob(key, kind, title, payload, needs, cost, f"{kind} {variant}".strip())
        self.jobs.setdefault(key, job)
        return key


def _depth(encoder: Encoder, settings: Settings) -> int:
    if encoder == BERT:  # known, so that a dry run or a finished grid needs no network
        return _BERT_LAYERS
    path: Path = encoder_config(encoder, settings)
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not JSON ({error}). Save the model again.") from None
    # The names that transformers' configurations map to `num_hidden_layers`.
    for key in ("num_hidden_layers", "n_layers", "n_layer", "num_layers", "encoder_layers"):
        if isinstance(config, dict) and isinstance(config.get(key), int):
            return config[key]
    raise InputError(f"{path} gives no number of layers. Name a text encoder in --features.")


def _layer_range(layers: str, name: str, depth: int) -> tuple[int, int]:
    if named := {"upper": (depth // 3 + 1, depth), "last": (depth, depth)}.get(layers):
        return named
    if match := re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", layers):
        first, last = int(match[1]), int(match[2] or match[1])
        if first <= last <= depth:
            return first, last
    raise InputError(
        f"encoder_layers cannot be {layers!r} for {name}. "
        f"Give upper, last, a layer from 0 to {depth}, or a range such as 1-{depth}."
    )
