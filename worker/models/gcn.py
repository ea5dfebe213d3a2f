"""Graph convolution (Kipf and Welling 2017), equal to PyTorch Geometric's `GCNConv`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from worker.graphs.receptive_field import Block
from worker.models.messages import on_device_of, sum_rows, terms_of


class GCN(nn.Module):
    """Ignores edge types."""

    def __init__(self, types: Sequence[str], inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, nodes: Tensor, block: Block) -> Tensor:
        degree = on_device_of(nodes, block.degree)[:, None]
        scale = degree.rsqrt().masked_fill_(degree == 0, 0)
        terms = terms_of(block, nodes * scale)
        order = np.argsort(terms.target, kind="stable")
        starts = np.searchsorted(terms.target[order], np.arange(len(block.outputs)))
        weights = on_device_of(nodes, terms.sign[order])
        sums = sum_rows(terms.table, terms.source[order], starts, weights)
        return sums @ self.weight * scale[on_device_of(nodes, block.outputs)] + self.bias
