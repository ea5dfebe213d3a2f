"""A config class for each model. It is the one place where a setting is declared."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any, ClassVar, Literal, Self

from recli.shared.registry import LAYERS
from recli.shared.resources import GpuGain
from recli.shared.specs.settings import Dimension, Params, Range, Value, setting, settings_of

_SGD: Params = {"optimiser": "sgd", "lr": 0.3, "weight_decay": 0.0}
_SGD_RATES = Range(0.03, 1.0, log=True)
# Neither study gives a number of epochs; those of the presets are ours.
_PAPER: Params = {"lr": 1e-4, "dropout": 0.0, "schedule": "constant", "weight_decay": 0.0}
_PAPER |= {"encoder_layers": "last", "epochs": 12}
_SMALL_TRAIN_SET = 1280
_COPIES = 5  # a weight has a gradient, two moments and its best value; a node has as many states
_LARGEST_WHOLE_BATCH = 256
_SWITCH, _SCHEDULES = [True, False], ["linear", "constant"]

_of_inputs = partial(setting, searchable=False)


class Reads(Enum):
    """What a model is given of an example's words."""

    VECTORS = auto()  # frozen ones, from its features
    PIECES = auto()  # the text, and the encoder that its features name
    WORDS = auto()  # the text. It has no features


@dataclass(frozen=True)
class Situation:
    """What a cell's default settings depend on."""

    preset: str | None
    features: str
    kg: str
    train_size: int
    has_types: bool
    graph: str = "syn"
    sentences: int = 0  # in train, if the examples are all pairs of an annotated corpus
    given: Params = field(default_factory=dict)  # the settings that the user has fixed


@dataclass(frozen=True)
class InputSize:
    """What a training's memory depends on, as far as it is known before parsing."""

    width: int  # of a node's vector
    nodes: float  # of an example
    edge_types: int
    tokens: float = 0  # of all examples
    depth: int = 0  # of an encoder that is trained
    encoder_megabytes: float = 0
    pairs: float = 1  # of a sentence


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """The settings that every model has. A subclass names its network, and may add more."""

    network: ClassVar[Any]  # a subclass of `Network`, or `module:name`
    reads: ClassVar[Reads] = Reads.VECTORS
    needs_knowledge: ClassVar[bool] = False
    gpu_gain: ClassVar[GpuGain] = GpuGain.SOME
    with_glove: ClassVar[Params] = {}  # the defaults that differ for word vectors
    presets: ClassVar[dict[str, tuple[Params, Params]]] = {  # each with what differs for those
        "paper": (_PAPER, {"hidden": 120, "epochs": 50})
    }

    hidden: int = setting(240, "Width of the layers", ge=1, le=4096, search=[64, 120, 240])
    lr: float = setting(1e-3, "Learning rate", gt=0, le=10, search=Range(1e-5, 1e-2, log=True))
    batch_size: int = setting(64, "Examples in a step", ge=1, le=65_536, search=[32, 64, 128])
    dropout: float = setting(0.3, "Before a layer", ge=0, lt=1, search=[n / 10 for n in range(6)])
    optimiser: str = setting("adamw", "With its own lr", among=("adamw", "sgd"), searchable=False)
    schedule: str = setting("linear", "linear: up, then down", among=_SCHEDULES, search=_SCHEDULES)
    weight_decay: float = setting(0.3, "Of all weights", ge=0, le=10)
    label_smoothing: float = setting(0.0, "Of the loss", ge=0, lt=1)
    class_weights: str = setting("none", "Lift rare labels", among=("none", "sqrt", "balanced"))
    epochs: int = setting(10, "Up to 4 times more on small sets", ge=1, le=10_000, searchable=False)
    encoder_layers: str = _of_inputs("upper", "upper, last, N or N-M", only_with="encoder")
    kg_walks: int = _of_inputs(100, "Walks from each entity", ge=1, le=10_000, only_with="kg")
    kg_depth: int = _of_inputs(4, "Hops of a walk", ge=1, le=16, only_with="kg")
    kg_hops: int = _of_inputs(2, "Longest path between a pair", ge=2, le=4, only_with="wikidata")

    @property
    def switches(self) -> dict[str, bool]:
        """For `Graph.switched`."""
        return {"reverse_edges": False, "self_loops": False, "edge_labels": True}

    def megabytes(self, size: InputSize) -> float:
        """A guess at a training's memory, without its data."""
        weights = self._matrices(size) * (size.width + self.hidden) * self.hidden
        # A larger batch can be split, so it never keeps a job from a worker.
        nodes = min(self.batch_size, _LARGEST_WHOLE_BATCH) * size.nodes
        return 4e-6 * (_COPIES * weights + _COPIES * nodes * (size.width + self.hidden))

    def _matrices(self, size: InputSize) -> int:
        """Of each layer."""
        return 2

    @classmethod
    def uses(cls, name: str) -> bool:
        """Whether it has a setting that it inherits."""
        return True

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Self:
        """A setting that is newer than the run takes its default."""
        return cls(**{name: params[name] for name in settings_of(cls) if name in params})

    @classmethod
    def defaults(cls, at: Situation, optimiser: Value | None = None) -> Params:
        """Every setting that a cell has. The rate suits `optimiser`, if the user has named one."""
        is_glove, has_facts = at.features == "glove", at.kg.startswith("wikidata")
        applies = {"": True, "encoder": not is_glove, "kg": at.kg != "none", "wikidata": has_facts}
        declared = {key: s.default for key, s in settings_of(cls).items() if applies[s.only_with]}
        params = tuned = declared | (cls.with_glove if is_glove else {})
        if at.preset in cls.presets:
            changed, for_glove = cls.presets[at.preset]
            params = declared | changed | (for_glove if is_glove else {})
        if optimiser not in (None, params["optimiser"]):
            params = params | (_SGD if optimiser == "sgd" else {key: tuned[key] for key in _SGD})
        # A small set gives few updates in an epoch.
        epochs = int(params["epochs"]) * min(max(_SMALL_TRAIN_SET / at.train_size, 1), 4)
        return {key: params[key] for key in declared} | {"epochs": math.ceil(epochs)}

    @classmethod
    def search_space(cls, params: Params) -> dict[str, Dimension]:
        space = {key: own.search for key, own in settings_of(cls).items() if own.search}
        return space | ({"lr": _SGD_RATES} if params.get("optimiser") == "sgd" else {})

    @classmethod
    def rivals(cls, params: Params) -> list[Params]:
        """What the trials after the first change in `params`. The strongest comes first."""
        return [{"lr": float(params["lr"]) / 2, "dropout": 0.4}]


@dataclass(frozen=True, kw_only=True)
class GraphConfig(ModelConfig):
    """For a model that reads a graph."""

    layer: str = setting("rgcn", "The graph layer", among=LAYERS, search=["gcn", "rgcn", "rgat"])
    reverse_edges: bool = setting(True, "Adds each edge's reverse", search=_SWITCH)
    self_loops: bool = setting(True, "Joins each node to itself", search=_SWITCH)
    edge_labels: bool = setting(True, "Keeps the types of edges apart", search=_SWITCH)
    prune: int | Literal["none"] = _of_inputs(
        "none", "Steps to keep off the entities' path", ge=0, le=10_000
    )

    @property
    def switches(self) -> dict[str, bool]:
        return {name: getattr(self, name) for name in super().switches}

    def _matrices(self, size: InputSize) -> int:
        if self.layer in ("gcn", "sgc") or not self.edge_labels:
            return super()._matrices(size)
        return size.edge_types * (1 + self.reverse_edges) + 1


@dataclass(frozen=True, kw_only=True)
class GnnConfig(GraphConfig):
    network = "recli.worker.models.gnn:GnnNetwork"
    with_glove: ClassVar[Params] = {"hidden": 120, "lr": 6e-3, "dropout": 0.2, "epochs": 25}

    @classmethod
    def rivals(cls, params: Params) -> list[Params]:
        layers: list[Params] = [{"layer": "gcn"}, {"layer": "rgat"}]
        return [{"edge_labels": False}, *super().rivals(params), *layers]


@dataclass(frozen=True, kw_only=True)
class PooledConfig(GraphConfig):
    network = "recli.worker.models.pooled:PooledNetwork"
    with_glove: ClassVar[Params] = {"lr": 3e-3, "epochs": 25}
    presets: ClassVar[dict[str, tuple[Params, Params]]] = {
        "thesis": (_SGD | {"dropout": 0.5, "epochs": 30}, {})
    }

    layer: str = setting("gcn", search=["gcn", "sgc"])
    hidden: int = setting(200, search=[100, 200, 300])
    lr: float = setting(1e-3, search=Range(1e-4, 1e-2, log=True))
    batch_size: int = setting(50, search=None)
    schedule: str = setting("linear", search=None)
    edge_labels: bool = setting(True, search=None)
    layers: int = setting(2, "Hops through the graph", ge=1, le=32)
    bilstm: bool = setting(False, "Reads the sentence with a BiLSTM first", search=_SWITCH)
    tag_width: int = setting(30, "Of the embeddings of POS and entity tags", ge=0, le=1024)
    pooling_l2: float = setting(0.003, "Penalty on the pooled sentence", ge=0, le=10)
    mask_entities: bool = _of_inputs(False, "Hides the mentions; on where the data has types")

    @classmethod
    def defaults(cls, at: Situation, optimiser: Value | None = None) -> Params:
        """Without types, a mask would leave nothing of an entity."""
        return super().defaults(at, optimiser) | {"mask_entities": at.has_types}

    @classmethod
    def rivals(cls, params: Params) -> list[Params]:
        return [{"bilstm": True}, *super().rivals(params), {"layer": "sgc"}]


@dataclass(frozen=True, kw_only=True)
class WordsConfig(ModelConfig):
    network = "recli.worker.models.baselines:WordsNetwork"

    lr: float = 2e-3
    epochs: int = 25


class EntitiesConfig(WordsConfig):
    network = "recli.worker.models.baselines:EntitiesNetwork"
    needs_knowledge = True


@dataclass(frozen=True, kw_only=True)
class BowConfig(ModelConfig):
    network = "recli.worker.models.bow:BowNetwork"
    reads = Reads.WORDS
    gpu_gain = GpuGain.NONE

    c: float = setting(1.0, "Higher fits train more closely", gt=0, le=1e4, search=[0.5, 1.0, 4.0])
    class_weights: str = "sqrt"
    epochs: int = 1

    @classmethod
    def uses(cls, name: str) -> bool:
        return name in ("c", "class_weights")

    @classmethod
    def defaults(cls, at: Situation, optimiser: Value | None = None) -> Params:
        return {name: own.default for name, own in settings_of(cls).items()}

    @classmethod
    def rivals(cls, params: Params) -> list[Params]:
        return []

    def megabytes(self, size: InputSize) -> float:
        return 200 + size.tokens * 4e-4
