"""Plans the jobs that make a training's inputs: parses, vectors, graphs and entity vectors."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from recli.orchestrator.sources.features import (
    choose_encoding,
    choose_word_vectors,
    encoder_config,
    encoder_shape,
    feature_width,
)
from recli.orchestrator.sources.kg_import import KnowledgeSource
from recli.orchestrator.sources.semantic_graphs import SemanticSources
from recli.shared.datasets.dataset import Dataset
from recli.shared.downloads.encoders import resolve_encoder
from recli.shared.downloads.parsers import Parser
from recli.shared.errors import InputError
from recli.shared.hashing import content_key
from recli.shared.names import semantic_parts
from recli.shared.registry import GRAPHS
from recli.shared.site import Site
from recli.shared.specs.finetune import FinetuneConfig
from recli.shared.specs.jobs import (
    SHARD_SIZE,
    AuditJob,
    EdgesJob,
    EmbedJob,
    EncodeJob,
    EntityNodes,
    GatherJob,
    GraphJob,
    JobSpec,
    LinkJob,
    ParseJob,
    WordnetJob,
    shards_of,
)
from recli.shared.specs.models import InputSize, ModelConfig, Reads
from recli.shared.specs.pipeline import Encoding, Text
from recli.shared.specs.settings import Params

_LETTERS_PER_TOKEN = 5
_MOST_SHARING = 16  # a shard is that many times as long where so many pairs share a sentence


class EntityJobs(NamedTuple):
    nodes: EntityNodes
    vectors: str
    audit: str


class InputJobs:
    """Keys hash sentences and not splits or labels, so another split reuses every artifact."""

    def __init__(
        self,
        dataset: Dataset,
        site: Site,
        parser: Parser,
        sources: SemanticSources,
        find_facts: Callable[[], KnowledgeSource] | None,
    ) -> None:
        self.jobs: dict[str, JobSpec] = {}  # by key, so that one that cells share is planned once
        self.sources: dict[str, str] = {}  # for each semantic graph, where it comes from
        self._dataset, self._site = dataset, site
        self._sources, self._find_facts = sources, find_facts
        sharing = min(max(round(dataset.pairs_in_a_sentence), 1), _MOST_SHARING)
        self._shards = shards_of(len(dataset.examples), SHARD_SIZE * sharing)
        self._parses, self.tokens = [], 0.0  # a guess, since nothing is parsed yet
        for start, stop in self._shards:
            shard = [example.sentence for example in dataset.examples[start:stop]]
            sentences = [sentence.contents for sentence in shard]
            self.tokens += sum(len(sentence.text) for sentence in shard) / _LETTERS_PER_TOKEN
            self._parses.append(self._add(ParseJob.of(dataset.hash, parser, start, sentences)))
        self._vectors, self._edges = cache(self._vector_jobs), cache(self._edge_jobs)
        self._width = cache(partial(feature_width, site=site))
        self._encoder = cache(partial(resolve_encoder, site=site))

    def features(self, name: str, config: ModelConfig) -> tuple[list[str], str, Params]:
        """The shards, the one job that is done when they all are, and any layers as numbers."""
        if config.reads == Reads.VECTORS:
            masked = getattr(config, "mask_entities", False)
            return self._vectors(name, config.encoder_layers, masked)
        text = Text(encoder=None, width=1)
        if isinstance(config, FinetuneConfig):
            encoder = self._encoder(name)
            config.check_suits(encoder_config(encoder, self._site))
            text = Text(encoder=encoder, width=self._width(name))
        key = self._add(EncodeJob(features=text, parses=self._parses))
        return [key], key, {}

    def size(self, features: str, edge_types: int) -> InputSize:
        size = InputSize(1, self.tokens / len(self._dataset.examples), edge_types, self.tokens)
        size = replace(size, pairs=self._dataset.pairs_in_a_sentence)
        if features in ("", "glove"):
            return replace(size, width=self._width(features) if features else 1)
        shape = encoder_shape(self._encoder(features), self._site)
        return replace(
            size, width=shape.width, depth=shape.layers, encoder_megabytes=shape.megabytes
        )

    def graph(self, name: str, prune: int | None, nodes: EntityNodes | None) -> str:
        self._sources.check_distinct(name)
        semantic = {part: self._edges(part) for part in semantic_parts(name)}
        built = GraphJob(
            graph=name,
            plugins=tuple(sorted(GRAPHS.owners(*name.split("+")))),
            prune=prune,
            entities="distinct",
            parses=self._parses,
            semantic=semantic,
            knowledge=nodes,
            sources={part: self.sources[part] for part in semantic},
        )
        return self._add(built)

    def entities(self, kg: str, features: str, config: ModelConfig) -> EntityJobs:
        """`wikidata-nodes` and `wikidata-path` share their vectors, so that only paths differ."""
        own: dict[str, Any] = {"examples": len(self._dataset.examples)}
        if kg == "wordnet-nodes":
            own |= {"source": "WordNet 3.0", "wordnet": self._add(WordnetJob())}
            link = LinkJob(**own, hops=0, parses=self._parses)
        else:
            source, pairs = self._facts
            own |= {"source": source.name, "facts": source.artifact}
            link = LinkJob(**own, hops=config.kg_hops, dataset_hash=self._dataset.hash, pairs=pairs)
        links, width = self._add(link), self._width(features)
        walks: dict[str, Any] = {"width": width, "walks": config.kg_walks, "depth": config.kg_depth}
        audited: dict[str, Any] = {"source": link.source, "dataset_hash": self._dataset.hash}
        return EntityJobs(
            EntityNodes(links=links, paths=kg == "wikidata-path"),
            self._add(EmbedJob(**own, **walks, links=links)),
            self._add(AuditJob(**audited, links=links, hops=link.hops)),
        )

    def _add(self, job: JobSpec) -> str:
        return self.jobs.setdefault(job.key, job).key

    def _vector_jobs(self, name: str, layers: str, masked: bool) -> tuple[list[str], str, Params]:
        if name == "glove":
            vectors = choose_word_vectors(self._site)
            key = self._add(EncodeJob(features=vectors, parses=self._parses))
            return [key], key, {}
        shards = self._encoded(encoding := choose_encoding(name, layers, self._site, masked))
        ready = self._add(GatherJob(name=name, shards=shards))
        return shards, ready, {"encoder_layers": "{}-{}".format(*encoding.layers)}

    def _encoded(self, encoding: Encoding) -> list[str]:
        weights = encoder_shape(encoding.encoder, self._site).megabytes
        encode = partial(EncodeJob, features=encoding, weights=weights)
        return [
            self._add(encode(parses=[parse], start=start, stop=stop))
            for parse, (start, stop) in zip(self._parses, self._shards, strict=True)
        ]

    def _edge_jobs(self, name: str) -> list[str]:
        self.sources[name], source = self._sources.of(name)
        edges = partial(EdgesJob, name=name, source=source)
        if source.method == "import":  # one job, so that the import is read once
            return [self._add(edges(parses=self._parses, features=[]))]
        encoded = self._encoded(source.features) if source.features else []
        return [
            self._add(edges(parses=[self._parses[n]], features=encoded[n : n + 1], start=a, stop=b))
            for n, (a, b) in enumerate(self._shards)
        ]

    @cached_property
    def _facts(self) -> tuple[KnowledgeSource, str]:
        """The graph and a hash of the dataset's pairs. The ids come first: an import takes long."""
        pairs = [example.entities for example in self._dataset.examples]
        if not any(map(any, pairs)):
            raise InputError(
                f"Wikidata features need entity ids, and {self._dataset.name} has none. Add the "
                "columns subject_id and object_id, or use --kg wordnet-nodes, which needs no ids."
            )
        if self._find_facts is None:
            raise InputError(
                "Wikidata features need --kg-source: a file of triples, or a name from "
                "`recli kg import`."
            )
        source = self._find_facts()
        source.check_fits(self._dataset)
        return source, content_key(pairs)
