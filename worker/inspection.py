"""Tokens and graphs for a user to look at, made in the command's own process."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from orchestrator.preparation import shards_of
from orchestrator.semantics import SemanticSource, SemanticSources
from orchestrator.sources import PARSES
from shared.catalog import GRAPHS
from shared.datasets.dataset import Dataset
from shared.datasets.example import Sentence
from shared.downloads.parsers import Parser, fetch_parser
from shared.semantics.writers import Word, Words
from shared.settings import Settings
from shared.store.artifacts import ArtifactStore
from shared.store.database import Database
from worker.graphs.examples import ExampleGraphs
from worker.graphs.graph import Graph, build_graph
from worker.graphs.parses import Parses
from worker.graphs.sentence import SentenceGraph
from worker.parsing.semantic_edges import semantic_edges, stored_source
from worker.parsing.spacy_parser import SpacyParser
from worker.training.features import FeatureTable


def check_parser(model: Parser, settings: Settings) -> None:
    SpacyParser(fetch_parser(model, settings)).parse([Sentence("a b", (0, 1), (2, 3))])


def tokens_of(dataset: Dataset, model: Parser, settings: Settings) -> Iterator[Words]:
    """Each distinct sentence, cut as for its first example."""
    parser = SpacyParser(fetch_parser(model, settings))
    first: dict[str, Sentence] = {}
    for example in dataset.corpus:
        first.setdefault(example.sentence.letters, example.sentence)
    sentences = list(first.values())
    for start, stop in shards_of(len(sentences)):
        parses = parser.parse(sentences[start:stop])
        words = list(map(Word, parses.words, parses.lemmas, parses.pos, parses.ner))
        yield from map(words.__getitem__, map(slice, parses.offsets, parses.offsets[1:]))


def graph_of(
    sentence: Sentence,
    model: Parser,
    name: str,
    prune: int | None,
    sources: SemanticSources,
    database: Database,
) -> SentenceGraph:
    parts = [part for part in name.split("+") if part not in GRAPHS]
    store = ArtifactStore(database)
    chosen = {part: _with_import_of(sentence, part, sources, store).of(part) for part in parts}
    parses = SpacyParser(fetch_parser(model, database.settings)).parse([sentence])
    semantic = {part: _edges(parses, source, store, database) for part, source in chosen.items()}
    built = ExampleGraphs.of(parses, build_graph(name, parses, semantic), prune)
    return SentenceGraph.of(built, 0, parses.words)


def _with_import_of(
    sentence: Sentence, name: str, sources: SemanticSources, store: ArtifactStore
) -> SemanticSources:
    """As for the dataset that the sentence was imported with, if there is one."""
    for source in sources.registered:
        is_import = (source.kind, source.name) == (PARSES, name)
        if is_import and sentence.letters in store.read(str(source.artifact)).meta:
            return replace(sources, scope=source.scope)
    return sources


def _edges(
    parses: Parses, source: SemanticSource, store: ArtifactStore, database: Database
) -> Graph:
    features, cpu = None, torch.device("cpu")
    if source.features:
        from worker.features.encoder import load_encoder

        vectors = load_encoder(source.features, database.settings, cpu).encode(parses.for_encoder())
        features = FeatureTable([vectors], cpu)
    stored = stored_source(source.payload, store)
    return semantic_edges(source.payload, stored, parses, features, database.settings).graph
