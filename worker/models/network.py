"""What training and prediction need of a model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recli.shared import pulse
from recli.shared.registry import resolved
from recli.shared.specs.models import ModelConfig
from recli.worker.inputs.batches import Batch, Batches, Reach
from recli.worker.inputs.pieces import Pretrained
from recli.worker.models.layers.layer import Layer


@dataclass(frozen=True)
class Shape:
    """All that a network knows of its data."""

    width: int  # of a node's vector
    labels: int
    edge_types: Sequence[str]
    tags: Sequence[Sequence[str]]  # for each column of a batch's tags, their names
    encoder: Callable[[], Pretrained] | None = None  # loads a copy, for a network that trains it


class Network(nn.Module):
    """It holds weights and no data. A subclass is made from its model's config and a `Shape`."""

    reach = Reach.GRAPH
    longest_gradient: float | None = None  # a longer one is shortened
    predicted_at_once = 128
    has_long_epochs = False  # checkpoints are then taken within them too

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor | float]:
        """The examples' logits, and a penalty to add to their loss."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        """For torch's optimisers."""
        return [{"params": list(self.parameters())}]

    def units(self, batches: Batches, examples: np.ndarray) -> np.ndarray:
        """A number for each, from 0. Those with one number count once in `batch_size`."""
        return np.arange(len(examples))

    def chunks(self, batches: Batches, examples: np.ndarray) -> list[np.ndarray]:
        """The places in a batch of those examples that go through the network together."""
        return [np.arange(len(examples))]

    def prepare(self, batches: Batches, examples: np.ndarray) -> None:
        """Is given all train examples before the first step, in a resumed run too."""

    @torch.no_grad()
    def logits(self, batches: Batches, examples: np.ndarray, parts: int = 1) -> np.ndarray:
        """For each example and class. More `parts` need less memory."""
        self.eval()
        logits, places = [], []
        for some in self._stretches(batches, examples, parts):
            logits.append(self(batches.of(examples[some]))[0])
            places.append(some)
            pulse.beat()
        return torch.cat(logits).cpu().numpy()[np.argsort(np.concatenate(places))]

    def _stretches(
        self, batches: Batches, examples: np.ndarray, parts: int = 1
    ) -> Iterator[np.ndarray]:
        size = max(self.predicted_at_once // parts, 1)
        for start in range(0, len(examples), size):
            yield from (start + own for own in self.chunks(batches, examples[start : start + size]))

    def rough_logits(self, batches: Batches, examples: np.ndarray, parts: int) -> np.ndarray | None:
        """Quicker ones that nearly always name the same classes, if the network has such."""
        return None

    @property
    def dropout_rate(self) -> float:
        return self.config.dropout if self.training else 0

    @property
    def typed(self) -> bool:
        """Whether it may tell edge types apart, and so needs them numbered as in training."""
        layers = [module for module in self.modules() if isinstance(module, Layer)]
        return not layers or any(layer.typed for layer in layers)


def make_network(config: ModelConfig, shape: Shape) -> Network:
    return resolved(config.network)(config, shape)
