"""Tokens and graphs for a user to look at, made in the caller's own process."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import torch

from recli.shared.datasets.dataset import Dataset
from recli.shared.datasets.example import Example, Sentence
from recli.shared.downloads.parsers import Parser
from recli.shared.semantics.writers import Word
from recli.shared.site import Site
from recli.shared.specs.jobs import shards_of
from recli.shared.specs.pipeline import PipelineSpec
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.store.database import Database
from recli.worker.pipeline.graphs.sentence import SentenceGraph
from recli.worker.pipeline.steps import Pipeline

_CPU = torch.device("cpu")


def check_parser(parser: Parser, site: Site) -> None:
    Pipeline(site, _CPU, Path).parse(parser, [Sentence("a b", (0, 1), (2, 3))])


def tokens_of(dataset: Dataset, parser: Parser, site: Site) -> Iterator[Sequence[Word]]:
    """Each distinct sentence, cut as for its first example."""
    first: dict[str, Sentence] = {}
    for example in dataset.corpus:
        first.setdefault(example.sentence.letters, example.sentence)
    sentences, pipeline = list(first.values()), Pipeline(site, _CPU, Path)
    for start, stop in shards_of(len(sentences)):
        parses = pipeline.parse(parser, sentences[start:stop])
        words = list(map(Word, parses.words, parses.lemmas, parses.pos, parses.ner, strict=True))
        yield from (words[first:end] for first, end in pairwise(parses.offsets.tolist()))


def graph_of(sentence: Sentence, spec: PipelineSpec, database: Database) -> SentenceGraph:
    pipeline = Pipeline(database.site, _CPU, ArtifactStore(database).get)
    prepared = pipeline.run(spec, [Example("1", sentence, "", "")])
    return SentenceGraph.of(prepared.graphs, 0, prepared.names)
