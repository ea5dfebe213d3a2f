from dataclasses import dataclass

import torch
from torch import Tensor, nn

from recli.plugins import Batch, GraphConfig, GraphLayers, Network, Shape, setting


class MeanNetwork(Network):
    """Classifies the two entities' tokens together with the mean of their sentence."""

    def __init__(self, config: MeanConfig, shape: Shape) -> None:
        super().__init__(config)
        widths = [shape.width, config.hidden, config.hidden]
        self.layers = GraphLayers(config.layer, shape.edge_types, widths)
        self.output = nn.Linear(3 * config.hidden, shape.labels)
        self.weight = config.mean_weight

    def forward(self, batch: Batch) -> tuple[Tensor, float]:
        assert batch.field
        nodes = self.layers(batch.vectors, batch.field.blocks, self.dropout_rate)
        means = torch.stack([own.mean(0) for own in nodes.split(batch.lengths.tolist())])
        pairs = nodes[batch.field.entities].flatten(1)
        return self.output(torch.cat([pairs, self.weight * means], 1)), 0


@dataclass(frozen=True, kw_only=True)
class MeanConfig(GraphConfig):
    network = MeanNetwork

    mean_weight: float = setting(1.0, "Of the sentence's mean", ge=0, le=4, search=[0.5, 1.0, 2.0])
