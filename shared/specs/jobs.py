"""A frozen spec for each kind of job. Its key, queue, title, needs and resources follow from it.

Other jobs are named by their keys, and what a submitter has put in the store by its artifact.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field

from recli.shared.downloads.files import GLOVE
from recli.shared.downloads.parsers import Parser
from recli.shared.hashing import content_key
from recli.shared.resources import GpuGain
from recli.shared.specs.pipeline import (
    AllenNLP,
    Encoding,
    Features,
    GraphSpec,
    Lookup,
    Spec,
    StoredEdges,
    Text,
)
from recli.shared.specs.settings import Params
from recli.shared.states import Queue
from recli.shared.versions import STAGE_VERSIONS

SHARD_SIZE = 512
UNPRUNED_TRIALS = 2  # the defaults, and their strongest rival
TEST_LOGITS = "test logits"  # an array beside a refit's weights
_CUDA_CONTEXT = 600  # megabytes of a card, for each process


def shards_of(size: int, each: int = SHARD_SIZE) -> list[tuple[int, int]]:
    return [(start, min(start + each, size)) for start in range(0, size, each)]


def _holding(parses: Sequence[str]) -> float:
    """The megabytes of a job that holds all these shards' tokens."""
    return 100 + 3 * len(parses)


class Outline(NamedTuple):
    title: str
    needs: Sequence[str]
    seconds: float  # a guess, for one core. The time left is calibrated from it
    cost_class: str = ""  # jobs that load the same model and do like work; by default, its kind's
    memory: float = 200  # a guess at its megabytes, without mapped files and the libraries
    gpu_gain: GpuGain = GpuGain.NONE

    @property
    def gpu_memory(self) -> float:
        return self.memory + _CUDA_CONTEXT if self.gpu_gain else 0


class JobSpec(Spec):
    kind: ClassVar[str]
    queue: ClassVar[Queue] = Queue.PARSE
    beats: ClassVar[bool] = False  # at every batch. Other jobs may compute long without a sign
    plugins: tuple[str, ...] = Field(default=(), exclude_if=lambda plugins: not plugins)

    @property
    def lane(self) -> str:
        """Its queue, and the plug-ins that a worker must have to take it."""
        return " ".join([self.queue, *self.plugins])

    def outline(self) -> Outline:
        raise NotImplementedError

    def identity(self) -> object:
        """All that decides its output, and no more."""
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        return content_key(self.kind, STAGE_VERSIONS[self.kind], self.identity())

    @property
    def upload(self) -> str | None:
        """The user's own file that it reads."""
        return None

    @property
    def uploads(self) -> list[str]:
        return [self.upload] if self.upload else []


class ShardJob(JobSpec):
    start: int = 0
    stop: int = 0

    def _outline(self, title: str, needs: list[str], each: float, variant: str) -> Outline:
        title += f" {self.start + 1}-{self.stop}"
        return Outline(title, needs, 1 + each * (self.stop - self.start), f"{self.kind} {variant}")


class ParseJob(ShardJob):
    kind = "parse"
    dataset_hash: str
    parser: Parser
    contents: str  # a hash of its sentences and the parser, so that other splits reuse it

    @classmethod
    def of(cls, dataset_hash: str, parser: Parser, start: int, sentences: list[Any]) -> Self:
        contents = content_key(cls.kind, STAGE_VERSIONS[cls.kind], [sentences, *parser.identity])
        shard: dict[str, Any] = {"start": start, "stop": start + len(sentences)}
        return cls(dataset_hash=dataset_hash, parser=parser, contents=contents, **shard)

    @cached_property
    def key(self) -> str:
        return self.contents

    def outline(self) -> Outline:
        return self._outline("parse examples", [], 0.003, self.parser.source)._replace(memory=300)


class EncodeJob(ShardJob):
    kind, beats = "encode", True
    features: Features
    parses: list[str] = Field(default=[])
    bank: str | None = None  # instead of parses: the sentences of a graph bank
    weights: float = Field(default=0, exclude=True)  # the encoder's megabytes

    def outline(self) -> Outline:
        if isinstance(self.features, Text):
            return Outline("collect the text", self.parses, 1, "encode text", _holding(self.parses))
        if isinstance(self.features, Lookup):
            variant = "word vectors" if self.upload else "glove"
            return Outline(
                "encode glove", self.parses, 4, f"encode {variant}", _holding(self.parses)
            )
        name = self.features.name
        shard = self._outline(f"encode {name}, examples", self.parses, 0.02, name)
        return shard._replace(memory=250 + 1.5 * self.weights, gpu_gain=GpuGain.MUCH)

    def identity(self) -> object:
        if isinstance(self.features, Text):
            encoder = self.features.encoder
            return {"parses": self.parses, "text": encoder and encoder.revision}
        if isinstance(self.features, Lookup):
            own = {"glove": None, "upload": self.upload} if self.upload else {}
            return {"parses": self.parses, "glove": GLOVE.checksum} | own
        read = [self.bank, self.start] if self.bank else [*self.parses, self.features.masked]
        return [*read, self.features.identity]

    @property
    def upload(self) -> str | None:
        return self.features.vectors if isinstance(self.features, Lookup) else self.bank


class GatherJob(JobSpec):
    """Training jobs wait for this one job, which keeps their needs few."""

    kind = "gather"
    name: str = ""
    shards: list[str] = Field(default=[])

    def outline(self) -> Outline:
        return Outline(f"gather {self.name}", self.shards, 0.1, memory=10)

    def identity(self) -> object:
        return self.shards


class EdgesJob(ShardJob):
    kind = "edges"
    name: str = ""
    source: StoredEdges | AllenNLP
    parses: list[str]
    features: list[str]

    def outline(self) -> Outline:
        if (method := self.source.method) == "import":
            return Outline(
                f"align {self.name}", self.parses, 2, "edges import", _holding(self.parses)
            )
        each, memory, gain = (0.002, 300, GpuGain.SOME)
        if method == "allennlp":  # its environment has torch for the CPU
            each, memory, gain = (0.1, 2000, GpuGain.NONE)
        title, needs = f"label {self.name}, examples", self.parses + self.features
        return self._outline(title, needs, each, method)._replace(memory=memory, gpu_gain=gain)

    def identity(self) -> object:
        return [{"parses": self.parses, "features": self.features}, self.source.identity]

    @property
    def upload(self) -> str | None:
        return self.source.file if isinstance(self.source, StoredEdges) else None


class EntityNodes(Spec):
    links: str
    paths: bool


class GraphJob(JobSpec, GraphSpec):
    kind = "graph"
    parses: list[str]
    semantic: dict[str, list[str]]
    knowledge: EntityNodes | None
    sources: dict[str, str]  # for its report: where each semantic graph comes from

    def outline(self) -> Outline:
        title, needs = f"graph {self.graph}", [*self.parses, *chain(*self.semantic.values())]
        if nodes := self.knowledge:
            title, needs = (
                f"{title} with entities{' and paths' * nodes.paths}",
                [*needs, nodes.links],
            )
        title += f", pruned to {self.prune}" * (self.prune is not None)
        return Outline(title, needs, 0.5, memory=_holding(self.parses))

    def identity(self) -> object:
        return self.model_dump(exclude={"sources"})


class ParserJob(JobSpec):
    kind, queue, beats = "parser", Queue.TRAIN, True
    bank: str
    features: Encoding
    shards: list[str]
    epochs: int
    seed: int
    sentences: int = 0

    def outline(self) -> Outline:
        seconds = 1 + 0.003 * self.sentences * self.epochs
        return Outline("train the parser", self.shards, seconds, memory=500, gpu_gain=GpuGain.SOME)

    def identity(self) -> object:
        return self.model_dump(include={"shards", "epochs", "seed"})

    @property
    def upload(self) -> str | None:
        return self.bank


class WordnetJob(JobSpec):
    kind, queue = "wordnet", Queue.KG
    version: str = "3.0"

    def outline(self) -> Outline:
        return Outline("read WordNet", [], 25, memory=600)

    def identity(self) -> object:
        return {"version": self.version}


class FactsJob(JobSpec):
    """It reads imported `facts`, or else those of the job `wordnet`."""

    queue = Queue.KG
    facts: str | None = None
    wordnet: str | None = None
    source: str = ""  # their name
    examples: int = 0

    @property
    def upload(self) -> str | None:
        return self.facts


class LinkJob(FactsJob):
    kind = "link"
    hops: int
    dataset_hash: str = ""
    pairs: str = ""  # a hash of the examples' entity ids, whatever their labels and splits
    parses: list[str] = Field(default=[])  # WordNet needs no ids, and looks at these

    def outline(self) -> Outline:
        needs = [self.wordnet, *self.parses] if self.wordnet else []
        title, cost_class = f"link entities to {self.source}", "link wordnet" * bool(self.wordnet)
        return Outline(title, needs, 2 + self.examples / 2000, cost_class, 400)

    def identity(self) -> object:
        by_words = self.model_dump(include={"wordnet", "parses", "hops"})
        return by_words if self.wordnet else [self.facts, self.pairs, self.hops]


class EmbedJob(FactsJob):
    kind = "embed"
    links: str
    width: int
    walks: int
    depth: int

    def outline(self) -> Outline:
        seconds = 3 + self.examples * (self.width + 150) / 100_000
        title = f"embed {self.source} in {self.width} dimensions"
        return Outline(title, [self.links], seconds, memory=300 + self.examples * self.width / 5e4)

    def identity(self) -> object:
        facts = {"wordnet": self.wordnet} if self.wordnet else {"upload": self.facts}
        return facts | self.model_dump(include={"links", "width", "walks", "depth"})


class AuditJob(JobSpec):
    kind, queue = "audit", Queue.KG
    links: str
    dataset_hash: str
    source: str
    hops: int

    def outline(self) -> Outline:
        return Outline(f"audit {self.source}", [self.links], 0.5)

    def identity(self) -> object:
        return self.model_dump(include={"links", "dataset_hash", "source", "hops"})


class TrainingJob(JobSpec):
    queue, beats = Queue.TRAIN, True
    recipe: str
    cell: Outline = Field(Outline("", (), 0), exclude=True)  # of any whole training of the cell

    def _key(self, kind: str, **own: int) -> str:
        return content_key(kind, self.recipe, own)


class TrialJob(TrainingJob):
    kind = "trial"
    index: int

    @cached_property
    def key(self) -> str:
        return self._key(self.kind, index=self.index)

    def outline(self) -> Outline:
        whole = self.cell._replace(title=f"{self.cell.title}, trial {self.index + 1}")
        if self.index < UNPRUNED_TRIALS:
            return whole
        return whole._replace(seconds=whole.seconds / 2, cost_class=f"{whole.cost_class} pruned")


class FinalJob(TrainingJob):
    kind = "final"
    trials: int
    seed: int

    @cached_property
    def key(self) -> str:
        return self._key(self.kind, trials=self.trials, seed=self.seed)

    def outline(self) -> Outline:
        search = [self._key(TrialJob.kind, index=index) for index in range(self.trials)]
        title = f"{self.cell.title}, seed {self.seed}"
        return self.cell._replace(title=title, needs=search or self.cell.needs)


class _PlannedJob(JobSpec):
    """Its planner knows what it costs."""

    beats = True
    planned: Outline = Field(Outline("", (), 0), exclude=True)

    def outline(self) -> Outline:
        return self.planned

    def identity(self) -> object:
        return self.model_dump()


class RefitJob(_PlannedJob):
    """Trains a final run's model again, on its dev examples too. With folds, on all examples."""

    kind, queue = "refit", Queue.TRAIN
    recipe: str
    params: Params
    seed: int
    epochs: int  # where it stops. The rate's schedule is that of `params`


class TaggerJob(_PlannedJob):
    """Trains a model that finds entities. It reads text as the cells that it serves do."""

    kind, queue = "tagger", Queue.TRAIN
    corpus_hash: str
    features: Features
    params: Params
    seed: int
    fold: int | None
    refit_epochs: int | None = None  # it then trains on dev too, and with folds on everything

    def identity(self) -> object:
        own = self.features
        read = own.vectors if isinstance(own, Lookup) else own.encoder and own.encoder.revision
        reads = own.identity if isinstance(own, Encoding) else [type(own).__name__, read]
        return [reads, self.model_dump(exclude={"features"})]

    @property
    def upload(self) -> str | None:
        return self.features.vectors if isinstance(self.features, Lookup) else None


class StrictJob(_PlannedJob):
    """Scores a final run on the entities that a tagger has found."""

    kind, queue = "strict", Queue.TRAIN
    final: str
    tagger: str

    def outline(self) -> Outline:
        return self.planned._replace(needs=[self.final, self.tagger])


class ExtractJob(_PlannedJob):
    """Finds the triples of some documents. Both they and the model have been put in the store."""

    kind = "extract"
    model: str
    documents: str
    entities: str | None  # what finds them, if not the model's tagger
    has_ids: bool = False
    threshold: float | None
    window: int

    @property
    def uploads(self) -> list[str]:
        return [self.model, self.documents]


KINDS: dict[str, type[JobSpec]] = {
    spec.kind: spec
    for spec in (
        *(ParseJob, EncodeJob, GatherJob, EdgesJob, GraphJob, ParserJob),
        *(WordnetJob, LinkJob, EmbedJob, AuditJob, TrialJob, FinalJob, RefitJob),
        *(TaggerJob, StrictJob, ExtractJob),
    )
}
