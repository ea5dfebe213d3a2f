"""Makes a layer of recli out of any of PyTorch Geometric's."""

import numpy as np
from torch import Tensor, nn

from worker.graphs.ragged import offsets_of, select
from worker.graphs.receptive_field import Block
from worker.models.messages import on_device_of


class PyGLayer(nn.Module):
    """It is given whole graphs with every edge listed, since it may look any number of hops away.

    `typed` passes each edge's type as the third argument, which is where `RGCNConv` takes it.
    """

    def __init__(self, convolution: nn.Module, typed: bool = False) -> None:
        super().__init__()
        self.convolution, self._typed = convolution, typed

    def forward(self, nodes: Tensor, block: Block) -> Tensor:
        edges = on_device_of(nodes, _listed_edges(block))
        return self.convolution(nodes, edges[:2], *([edges[2]] if self._typed else []))


def _listed_edges(block: Block) -> np.ndarray:
    edges = np.stack([block.source, block.target, block.type])
    if block.clique_type is None:
        return edges
    source, target = select(offsets_of(np.bincount(block.clique)), block.clique)
    pairs = np.stack([source, target, np.full_like(source, block.clique_type)])
    return np.hstack([edges, pairs[:, source != target]])
