"""Prepares new examples for an exported model, as its training data was prepared."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from shared.datasets.example import Example
from shared.downloads.files import GLOVE
from shared.downloads.parsers import Parser, fetch_parser
from shared.errors import InputError
from shared.semantics.alignment import align
from shared.semantics.banks import read_bank
from shared.settings import Settings
from shared.store.arrays import Artifact, read_artifact
from worker.export.knowledge import Edits, ModelKnowledge
from worker.features.glove import WordVectors
from worker.graphs.examples import ExampleGraphs
from worker.graphs.graph import build_graph
from worker.graphs.knowledge import with_knowledge
from worker.graphs.parses import Parses
from worker.parsing.semantic_edges import semantic_edges
from worker.parsing.spacy_parser import SpacyParser
from worker.training.features import FeatureTable, TokenVectors


@dataclass(frozen=True)
class Prepared:
    graphs: ExampleGraphs
    vectors: list[TokenVectors]  # the tokens', and then any entities'
    names: list[str]  # each node's word or entity


class Inputs:
    def __init__(
        self, folder: Path, manifest: dict[str, Any], edits: Edits, device: torch.device
    ) -> None:
        self._folder, self._manifest, self._device = folder, manifest, device
        self._settings = Settings.from_environment()
        parser = Parser(**self._located(manifest["parser"]))
        self._parser = SpacyParser(fetch_parser(parser, self._settings))
        self._stored = {
            name: read_artifact(folder / source["file"])
            for name, source in manifest["semantic"].items()
            if "file" in source
        }
        self._encoder = cache(self._load_encoder)
        self._wordnet = cache(self._load_wordnet)
        self.knowledge = manifest["knowledge"] and ModelKnowledge(
            folder / "knowledge", manifest["knowledge"]["hops"], edits
        )
        self.unparsed: Counter[str] = Counter()
        self.leaks: list[bool] = []  # for each example so far, whether the vectors knew its edge

    def add_parses(
        self, files: Sequence[Path], examples: Sequence[Example], encoding: str | None
    ) -> None:
        semantic = self._manifest["semantic"]
        imported = [name for name, source in semantic.items() if source["method"] == "import"]
        if len(imported) != len(files):
            raise InputError(
                f"This model has {len(imported)} imported graph(s). Give --parses once for each, "
                f"in this order: {', '.join(imported) or 'there is none'}."
            )
        for name, file in zip(imported, files, strict=True):
            found = align(
                read_bank(file, name, encoding), (example.sentence for example in examples)
            )
            found.refuse_misfits()
            self._stored[name] = Artifact({}, self._stored[name].meta | found.edges)

    def prepare(self, examples: Sequence[Example]) -> Prepared:
        manifest = self._manifest
        parses = self._parser.parse([example.sentence for example in examples])
        encoded = cache(lambda features: self._encode(json.loads(features), parses))
        semantic = {}
        for name, source in manifest["semantic"].items():
            features = source.get("features") and FeatureTable(
                [encoded(json.dumps(source["features"]))], self._device
            )
            archive = (
                {"archive": str(self._folder / source["archive"])} if source.get("archive") else {}
            )
            found = semantic_edges(
                source | archive, self._stored.get(name), parses, features, self._settings
            )
            semantic[name] = found.graph
            self.unparsed[name] += found.unparsed
        graph = build_graph(manifest["graph"], parses, semantic)
        graphs = ExampleGraphs.of(parses, graph, manifest["prune"], manifest["entities"])
        vectors, names = [encoded(json.dumps(manifest["features"]))], parses.words
        if self.knowledge:
            known = self.knowledge.of(pairs := self._pairs(examples, parses))
            self.leaks += map(self.knowledge.learnt_from, pairs)
            graphs = with_knowledge(graphs, known.knowledge, merges_rare=False)
            vectors.append(TokenVectors(known.vectors, np.arange(len(known.vectors))))
            words, entities = iter(names), iter(known.names)
            names = [next(words if is_token else entities) for is_token in graphs.is_token]
        return Prepared(graphs, vectors, names)

    def _pairs(self, examples: Sequence[Example], parses: Parses) -> list[tuple[str, str]]:
        if not self._manifest["knowledge"]["wordnet"]:
            return [example.entities for example in examples]
        from worker.knowledge.wordnet import synset_names

        names = synset_names(self._wordnet(), parses)
        return list(zip(names[::2], names[1::2], strict=True))

    def _encode(self, features: dict[str, Any], parses: Parses) -> TokenVectors:
        encoder = self._encoder(json.dumps(features))
        if isinstance(encoder, WordVectors):
            return encoder.look_up(parses.words)
        return encoder.encode(parses.for_encoder(features["masked"]))

    def _load_encoder(self, described: str) -> Any:
        features = json.loads(described)
        if "encoder" not in features:
            own = features["vectors"]
            return WordVectors(self._folder / own if own else GLOVE.fetch(self._settings))
        from worker.features.encoder import load_encoder

        located = features | {"encoder": self._located(features["encoder"])}
        return load_encoder(located, self._settings, self._device)

    def _load_wordnet(self) -> Any:
        from worker.knowledge.wordnet import open_wordnet

        return open_wordnet(self._settings)

    def _located(self, model: dict[str, str]) -> dict[str, str]:
        is_own = model["source"].startswith("./")
        return model | ({"source": str(self._folder.resolve() / model["source"])} if is_own else {})
