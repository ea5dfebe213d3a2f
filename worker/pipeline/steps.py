"""The one pipeline. Jobs run its steps on shards; a loaded model and `recli graph` run them all."""

from collections import ChainMap, Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from recli.shared.arrays import read_artifact
from recli.shared.datasets.example import Example, Sentence
from recli.shared.downloads.encoders import fetch_encoder
from recli.shared.downloads.files import GLOVE
from recli.shared.downloads.parsers import Parser, fetch_parser
from recli.shared.downloads.wordnet import WORDNET
from recli.shared.errors import need_extra
from recli.shared.site import Site
from recli.shared.specs.pipeline import (
    LABELLER,
    AllenNLP,
    Encoding,
    Features,
    GraphSpec,
    Lookup,
    PipelineSpec,
    StoredEdges,
    Text,
)
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.inputs.graph import Graph
from recli.worker.inputs.parses import Parses
from recli.worker.inputs.pieces import Pretrained
from recli.worker.pipeline.encode.glove import WordVectors
from recli.worker.pipeline.graphs.building import build_graph
from recli.worker.pipeline.graphs.entity_nodes import with_knowledge
from recli.worker.pipeline.graphs.semantic import SemanticEdges, imported_edges
from recli.worker.pipeline.knowledge.new_pairs import ModelKnowledge, Pair
from recli.worker.pipeline.parse.allennlp_labeller import label_with_allennlp
from recli.worker.pipeline.parse.edge_parser import find_edges, load_parser
from recli.worker.pipeline.parse.spacy_parser import SpacyParser


@dataclass(frozen=True)
class Prepared:
    graphs: ExampleGraphs
    vectors: list[TokenVectors]  # the tokens', and then any entities'
    names: list[str]  # each node's word or entity
    unparsed: Counter[str]  # for each semantic graph, the examples that have no parse
    pairs: list[Pair]  # the examples' entities in the knowledge graph
    coverage: Counter[str]  # where those entities' vectors come from


class Pipeline:
    """It loads each model once, and keeps no data."""

    def __init__(self, site: Site, device: torch.device, locate: Callable[[str], Path]) -> None:
        """`locate` finds a file that a spec names."""
        self._site, self.device, self._locate = site, device, locate
        self._loaded: dict[object, Any] = {}

    def load(self, part: object, words: Sequence[str] | None = None) -> Any:
        """Given `words`, a file of word vectors keeps only theirs."""
        if part not in self._loaded:
            with torch.random.fork_rng(devices=[]):  # a network starts with random weights
                self._loaded[part] = self._load(part, words)
        return self._loaded[part]

    def parse(self, parser: Parser, sentences: Sequence[Sentence]) -> Parses:
        return self.load(parser).parse(sentences)

    def encoder_to_train(self, features: Features) -> Callable[[], Pretrained] | None:
        """Each call loads a copy, since a network changes its own."""
        if not (isinstance(features, Text) and features.encoder):
            return None
        from recli.worker.pipeline.encode.encoder import load_pretrained

        return partial(load_pretrained, fetch_encoder(features.encoder, self._site))

    def encode(self, features: Features, parses: Parses) -> TokenVectors:
        if isinstance(features, Text):  # its network adds its own vectors to these
            rows = np.zeros(len(parses.words), np.int32)
            return TokenVectors(np.zeros((1, features.width), np.float32), rows)
        if isinstance(features, Lookup):
            return self.load(features).look_up(parses.words)
        return self.load(features).encode(parses.for_encoder(features.masked))

    def edges(
        self,
        source: StoredEdges | AllenNLP,
        parses: Parses,
        vectors: Sequence[TokenVectors],
        imported: Mapping[str, Any] | None = None,
    ) -> SemanticEdges:
        """A parser reads `vectors`. `imported` adds to an import's own sentences."""
        if isinstance(source, AllenNLP):
            return label_with_allennlp(parses, source, self._site)
        if source.method == "import":
            return imported_edges(parses, ChainMap({**(imported or {})}, self.load(source)))
        network, labels = self.load(source)
        graph = find_edges(network, labels, FeatureTable(vectors, self.device), parses.offsets)
        return SemanticEdges(graph, len(parses.words))

    def graphs(
        self, spec: GraphSpec, parses: Parses, semantic: Mapping[str, SemanticEdges]
    ) -> tuple[ExampleGraphs, Graph]:
        """The examples' graphs, and their edges before any were pruned."""
        whole = build_graph(spec.graph, parses, {name: s.graph for name, s in semantic.items()})
        return ExampleGraphs.of(parses, whole, spec.prune, spec.entities), whole

    def synsets(self, parses: Parses) -> list[Pair]:
        wordnet = self.load(WORDNET)
        from recli.worker.pipeline.knowledge.wordnet import synset_names

        names = synset_names(wordnet, parses)
        return list(zip(names[::2], names[1::2], strict=True))

    def run(
        self,
        spec: PipelineSpec,
        examples: Sequence[Example],
        knowledge: ModelKnowledge | None = None,
        imported: Mapping[str, Any] | None = None,
    ) -> Prepared:
        """`imported` has more parses for each imported graph."""
        parses = self.parse(spec.parser, [example.sentence for example in examples])
        encoded = cache(lambda features: [self.encode(features, parses)] if features else [])
        semantic = {
            name: self.edges(source, parses, encoded(source.features), (imported or {}).get(name))
            for name, source in spec.semantic.items()
        }
        unparsed = Counter({name: found.unparsed for name, found in semantic.items()})
        graphs, vectors = self.graphs(spec, parses, semantic)[0], encoded(spec.features)
        if isinstance(spec.features, Text):
            graphs = replace(graphs, passages=parses.passages())
        if not (knowledge and spec.knowledge):
            return Prepared(graphs, vectors, parses.words, unparsed, [], Counter())
        pairs = self.synsets(parses) if spec.knowledge.wordnet else [e.entities for e in examples]
        known = knowledge.of(pairs)
        graphs = with_knowledge(graphs, known.knowledge, merges_rare=False)
        vectors.append(TokenVectors(known.vectors, np.arange(len(known.vectors))))
        words, entities = iter(parses.words), iter(known.names)
        names = [next(words if is_token else entities) for is_token in graphs.is_token]
        return Prepared(graphs, vectors, names, unparsed, pairs, known.coverage)

    def _load(self, part: object, words: Sequence[str] | None) -> Any:
        match part:
            case Parser():
                return SpacyParser(fetch_parser(part, self._site))
            case Lookup(vectors=own):
                return WordVectors(self._locate(own) if own else GLOVE.fetch(self._site), words)
            case Encoding():
                from recli.worker.pipeline.encode.encoder import TransformerEncoder

                folder = fetch_encoder(part.encoder, self._site)
                return TransformerEncoder(folder, part, self.device)
            case StoredEdges(file=own):
                stored = read_artifact(self._locate(own) if own else LABELLER)
                return stored.meta if part.method == "import" else load_parser(stored, self.device)
        need_extra("wordnet", "WordNet", "nltk")
        from recli.worker.pipeline.knowledge.wordnet import open_wordnet

        return open_wordnet(self._site)
