"""The settings of the model `finetune`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from recli.shared.errors import InputError
from recli.shared.resources import GpuGain
from recli.shared.specs.models import GraphConfig, InputSize, ModelConfig, Reads, Situation
from recli.shared.specs.settings import Dimension, Params, Range, Value, setting, settings_of

REMEMBERED_MEGABYTES = 300  # of the frozen layers' output

_PACKED = ("bert", "roberta", "xlm-roberta", "camembert", "electra", "distilbert")
_FEWEST_STEPS, _MOST_EPOCHS = 250, 20
# All pairs of a sentence then go through the encoder together.
_BY_SENTENCE: Params = {"classifier": "pairwise", "batch_unit": "sentences", "batch_size": 8}
STEPS_BY_SENTENCE = 1000
_KEPT_ON_A_CPU, _KEPT_ON_A_GPU = 8800, 32_000  # pieces, times the layers that are trained
_FEWEST_KEEPING = 4
_MARKED = 6  # the pieces that markers and the frame add
_OPERATIONS = 65e9  # a second, on a core with AVX2
_FLOATS_KEPT = 36  # for each piece, trained layer and dimension, with what malloc wastes


def epochs_for(steps: int, examples: int, batch_size: int, most: int = _MOST_EPOCHS) -> int:
    epochs = math.ceil(steps / math.ceil(examples / batch_size))
    return min(max(epochs, FinetuneConfig.epochs), most)


def can_pack(encoder: Mapping[str, Any]) -> bool:
    """Given its `config.json`."""
    is_plain = encoder.get("position_embedding_type", "absolute") == "absolute"
    return encoder.get("model_type") in _PACKED and is_plain and not encoder.get("is_decoder")


@dataclass(frozen=True, kw_only=True)
class FinetuneConfig(GraphConfig):
    network = "recli.worker.models.finetune.network:FinetuneNetwork"
    reads = Reads.PIECES
    gpu_gain = GpuGain.MUCH
    presets: ClassVar[dict[str, tuple[Params, Params]]] = {}

    trained_layers: int | Literal["upper", "all"] = setting(
        "upper", "The encoder's last N; upper is two thirds", ge=0, le=1000
    )
    markers: str = setting("inline", "Around the entities", among=("inline", "shared", "none"))
    classifier: str = setting(
        "linear", "pairwise also reads what lies between", among=("linear", "pairwise")
    )
    batch_unit: str = setting(
        "pairs", "What batch_size counts", among=("pairs", "sentences"), searchable=False
    )
    precision: str = setting(
        "bfloat16", "Of the products in training", among=("bfloat16", "float32"), searchable=False
    )
    lr: float = setting(1e-4, "Of the encoder's last layer", search=Range(3e-5, 3e-4, log=True))
    layer_decay: float = setting(
        0.95, "A layer's rate, as a share of the next one's", gt=0, le=1, search=[0.85, 0.95]
    )
    head_lr: float = setting(5e-4, "Of the classifier and the graph layers", gt=0, le=10)
    batch_size: int = setting(16, search=[16, 32])
    dropout: float = setting(0.1, search=[0.1, 0.2])
    schedule: str = setting("linear", search=None)
    weight_decay: float = 0.01
    epochs: int = setting(3, "More on small sets, to make 250 steps")
    hidden: int = setting(240, search=None)
    reverse_edges: bool = setting(True, search=None)
    self_loops: bool = setting(True, search=None)
    edge_labels: bool = setting(True, search=None)

    @classmethod
    def uses(cls, name: str) -> bool:
        return name != "encoder_layers"

    @classmethod
    def defaults(cls, at: Situation, optimiser: Value | None = None) -> Params:
        """A small set gets more epochs: with too few steps, a run collapses."""
        params = super().defaults(at, optimiser)
        params["epochs"] = epochs_for(_FEWEST_STEPS, at.train_size, cls.batch_size)
        if at.sentences and at.given.get("markers") != "inline":
            epochs = epochs_for(STEPS_BY_SENTENCE, at.sentences, int(_BY_SENTENCE["batch_size"]))
            params |= _BY_SENTENCE | {"markers": "none", "epochs": epochs}
        idle = set()
        if at.graph == "none" and at.kg == "none":
            idle = {"hidden", *settings_of(GraphConfig).keys() - settings_of(ModelConfig).keys()}
        return {key: value for key, value in params.items() if key not in idle}

    @classmethod
    def search_space(cls, params: Params) -> dict[str, Dimension]:
        space = super().search_space(params)
        return space | ({"batch_size": [4, 8]} if params.get("batch_unit") == "sentences" else {})

    @classmethod
    def rivals(cls, params: Params) -> list[Params]:
        return [{"lr": float(params["lr"]) / 2}, {"layer": "rgat"}]

    def check_suits(self, encoder: Mapping[str, Any]) -> None:
        if self.markers == "shared" and not can_pack(encoder):
            raise InputError(
                f"markers=shared needs an encoder of one of the types {', '.join(_PACKED)}. "
                "Choose such an encoder, or markers=inline."
            )

    def layers_to_train(self, depth: int) -> int:
        named: dict[object, int] = {"upper": depth - depth // 3, "all": depth}
        return named.get(self.trained_layers) or min(int(self.trained_layers), depth)

    def remembers(self, depth: int) -> bool:
        """Whether the frozen layers' output can be kept. Shared passes differ with the batch."""
        has_frozen = self.layers_to_train(depth) < depth
        return has_frozen and self.precision == "bfloat16" and self.markers != "shared"

    def pieces_at_once(self, depth: int, on_gpu: bool) -> int:
        """Fewer where more layers keep theirs for the backward pass."""
        layers = max(self.layers_to_train(depth), _FEWEST_KEEPING)
        return (_KEPT_ON_A_GPU if on_gpu else _KEPT_ON_A_CPU) // layers

    def seconds(self, size: InputSize, train: int, predicted: int) -> float:
        """A guess for one core, given the examples in train and how many it predicts in all."""
        pieces, trained = size.nodes + _MARKED, self.layers_to_train(size.depth)
        if self.markers != "inline" and self.batch_unit == "sentences":
            pieces = (size.nodes + _MARKED) / size.pairs + _MARKED * (self.markers == "shared")
        remembered = min(train, 5e5 * REMEMBERED_MEGABYTES / (size.width * pieces))
        spared = (size.depth - trained) * (self.epochs - 1) * remembered
        forward = (size.depth - 0.6) * (train * self.epochs + predicted)
        backward = 2 * max(trained - 0.6, 0) * train * self.epochs
        layers = forward + backward - spared * self.remembers(size.depth)
        return layers * 24 * size.width**2 * pieces / _OPERATIONS

    def megabytes(self, size: InputSize) -> float:
        """A trained weight has a gradient, two moments, a rounded copy and its best value."""
        trained, layer = self.layers_to_train(size.depth), 12 * size.width**2
        kept = _FLOATS_KEPT * self.pieces_at_once(size.depth, on_gpu=False) * size.width
        own = size.encoder_megabytes + 4e-6 * trained * (4.5 * layer + kept)
        remembered = 2e-6 * size.width * size.tokens * (1 + _MARKED / size.nodes)
        remembered /= 1 if self.markers == "inline" else size.pairs
        own += min(remembered, REMEMBERED_MEGABYTES) * self.remembers(size.depth)
        return own + (super().megabytes(size) if size.edge_types else 0)
