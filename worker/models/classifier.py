"""The model `gnn`: two graph layers, then a linear classifier on the two entities."""

import pkgutil
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from shared.catalog import LAYERS
from worker.graphs.receptive_field import Batch
from worker.models.messages import on_device_of


class GraphClassifier(nn.Module):
    def __init__(
        self,
        layer: str,
        types: Sequence[str],
        inputs: int,
        hidden: int,
        labels: int,
        dropout: float,
    ) -> None:
        super().__init__()
        make_layer = pkgutil.resolve_name(LAYERS[layer])
        self.layers = nn.ModuleList(make_layer(types, width, hidden) for width in (inputs, hidden))
        self.output = nn.Linear(2 * hidden, labels)
        self.dropout = dropout

    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        """Logits, from the features of `batch.tokens`."""
        rate = self.dropout if self.training else 0
        nodes = features
        for layer, block in zip(self.layers, batch.blocks, strict=True):
            nodes = layer(dropout(nodes, rate), block).relu()
        pairs = nodes.index_select(0, on_device_of(nodes, batch.entities.ravel()))
        return self.output(dropout(pairs.view(len(batch.entities), -1), rate))


def dropout(values: Tensor, rate: float) -> Tensor:
    """Takes four decisions from each 64-bit draw; torch's own draws one at a time on a CPU."""
    if not rate:
        return values
    draws = torch.empty((values.numel() + 3) // 4, dtype=torch.int64, device=values.device)
    noise = draws.random_(-(2**63), None).view(torch.int16)[: values.numel()].view(values.shape)
    kept = noise >= int(rate * 2**16) - 2**15
    return values * kept.view(torch.uint8).to(values.dtype).div_(1 - rate)
