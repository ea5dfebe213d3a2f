"""What training and prediction need of a model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from recli.shared import pulse
from recli.shared.registry import resolved
from recli.shared.specs.models import ModelConfig
from recli.worker.inputs.batches import Batch, Batches, Reach
from recli.worker.models.layers.layer import Layer

_PREDICTION_BATCH = 128


@dataclass(frozen=True)
class Shape:
    """All that a network knows of its data."""

    width: int  # of a node's vector
    labels: int
    edge_types: Sequence[str]
    tags: Sequence[Sequence[str]]  # for each column of a batch's tags, their names


class Network(nn.Module):
    """It holds weights and no data. A subclass is made from its model's config and a `Shape`."""

    reach = Reach.GRAPH

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor | float]:
        """The examples' logits, and a penalty to add to their loss."""
        raise NotImplementedError

    @torch.no_grad()
    def predict(self, batches: Batches, examples: np.ndarray, parts: int = 1) -> np.ndarray:
        """The probability of each class, for each example. More `parts` need less memory."""
        self.eval()
        size, logits = max(_PREDICTION_BATCH // parts, 1), []
        for some in np.split(examples, range(size, len(examples), size)):
            logits.append(self(batches.of(some))[0])
            pulse.beat()
        return torch.cat(logits).softmax(1).cpu().numpy()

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
