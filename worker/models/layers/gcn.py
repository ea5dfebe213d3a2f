"""Graph convolution, with and without a nonlinearity at each hop. Both ignore edge types."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from recli.worker.inputs.receptive_field import Block
from recli.worker.models.backends.messages import on_device_of, sum_rows, terms_of
from recli.worker.models.backends.products import segment_product
from recli.worker.models.layers.layer import Layer


class GCN(Layer):
    """Kipf and Welling 2017, equal to PyTorch Geometric's `GCNConv`.

    `averages` divides by the target's degree, instead of by the root of both ends' degrees.
    """

    typed = False

    def __init__(
        self, types: Sequence[str], inputs: int, outputs: int, averages: bool = False
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self._averages = averages

    def forward(self, nodes: Tensor, *blocks: Block) -> Tensor:
        for block in blocks:
            nodes = self._propagate(nodes, block)
        return segment_product(nodes, [len(nodes)], self.weight) + self.bias

    def _propagate(self, nodes: Tensor, block: Block) -> Tensor:
        degree = block.degree.astype(np.float64)
        share = np.divide(1, degree, out=np.zeros_like(degree), where=degree > 0)
        outgoing = None
        if not self._averages:
            share = outgoing = np.sqrt(share)
        terms = terms_of(block, nodes, outgoing)
        order = np.argsort(terms.target, kind="stable")
        starts = np.searchsorted(terms.target[order], np.arange(len(block.outputs)))
        weights = on_device_of(nodes, (terms.weight * share[block.outputs][terms.target])[order])
        return sum_rows(terms.table, terms.source[order], starts, weights)


class SGC(GCN):
    """Wu et al. 2019, equal to `SGConv`: it is given every hop, and has one matrix for them all."""
