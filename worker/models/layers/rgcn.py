"""Relational convolution (Schlichtkrull et al. 2018), equal to PyTorch Geometric's `RGCNConv`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from recli.worker.inputs.receptive_field import Block
from recli.worker.models.backends.messages import on_device_of, terms_of
from recli.worker.models.backends.relations import Groups
from recli.worker.models.layers.layer import Layer
from recli.worker.models.layers.relation_weights import RelationWeights


class RGCN(Layer):
    """Averages each type's neighbours before it multiplies. The root weight is the self-loop's."""

    typed = True

    def __init__(self, types: Sequence[str], inputs: int, outputs: int) -> None:
        super().__init__()
        self.relations = RelationWeights(types, inputs, outputs, only_summed=True)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, nodes: Tensor, block: Block) -> Tensor:
        terms = terms_of(block, nodes)
        if not len(terms.source):
            return self.bias.expand(len(block.outputs), -1)
        groups = Groups(terms.type, terms.target, len(block.outputs))
        neighbours = np.add.reduceat(terms.edges[groups.order], groups.starts)
        shares = terms.weight[groups.order] / np.repeat(np.maximum(neighbours, 1), groups.sizes)
        weights = on_device_of(nodes, shares)
        sums = self.relations(groups).sum(terms.table, terms.source[groups.order], weights)
        return sums + self.bias
