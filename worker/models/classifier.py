"""What the trainer needs of a model, and the graph layers that several models share."""

import pkgutil
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from shared.catalog import LAYERS
from shared.hyperparameters import Hyperparameters
from worker.graphs.examples import ExampleGraphs
from worker.graphs.receptive_field import Block
from worker.models.dropout import dropout
from worker.models.gcn import GCN, SGC
from worker.models.pyg import PyGLayer
from worker.training.features import FeatureTable

_PREDICTION_BATCH = 128


class Classifier(nn.Module):
    """A model and the examples that it reads. Only its parameters are saved."""

    def __init__(
        self, graphs: ExampleGraphs, features: FeatureTable, labels: int, settings: Hyperparameters
    ) -> None:
        super().__init__()
        self.settings = settings
        self.read(graphs, features)

    def read(self, graphs: ExampleGraphs, features: FeatureTable) -> None:
        """Turn to other examples, with the same edge types and tags."""
        self.graphs, self.features = graphs, features

    def forward(self, examples: np.ndarray) -> tuple[Tensor, Tensor | float]:
        """The examples' logits, and a penalty to add to their loss."""
        raise NotImplementedError

    @torch.no_grad()
    def predict(self, examples: np.ndarray) -> np.ndarray:
        """The probability of each class, for each example."""
        self.eval()
        starts = range(0, len(examples), _PREDICTION_BATCH)
        logits = [self(examples[start : start + _PREDICTION_BATCH])[0] for start in starts]
        return torch.cat(logits).softmax(1).cpu().numpy()

    def vectors(self, nodes: np.ndarray) -> Tensor:
        return self.features.gather(self.graphs.rows[nodes])

    @property
    def dropout_rate(self) -> float:
        return self.settings.dropout if self.training else 0


def needs_whole_graphs(layer: str) -> bool:
    return issubclass(pkgutil.resolve_name(LAYERS[layer]), PyGLayer)


class GraphLayers(nn.ModuleList):
    """A layer for each hop, with dropout before it and ReLU after. SGC is one layer for all."""

    def __init__(
        self, layer: str, types: Sequence[str], widths: Sequence[int], averages: bool = False
    ) -> None:
        make = pkgutil.resolve_name(LAYERS[layer])
        options = {"averages": averages} if issubclass(make, GCN) else {}
        inputs = widths[:1] if make is SGC else widths[:-1]
        super().__init__(make(types, width, widths[-1], **options) for width in inputs)

    def forward(self, nodes: Tensor, blocks: Sequence[Block], rate: float) -> Tensor:
        hops = len(blocks) // len(self)
        for number, layer in enumerate(self):
            nodes = layer(dropout(nodes, rate), *blocks[number * hops :][:hops]).relu()
        return nodes
