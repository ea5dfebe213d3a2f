"""Relational attention (Busbridge et al. 2019), equal to PyTorch Geometric's default `RGATConv`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recli.worker.inputs.receptive_field import Block
from recli.worker.models.backends.messages import on_device_of, rows_of
from recli.worker.models.backends.relations import Groups
from recli.worker.models.layers.layer import Layer
from recli.worker.models.layers.relation_weights import RelationWeights


class RGAT(Layer):
    """One head of additive attention, normalised across all of a node's edges."""

    typed = True

    def __init__(self, types: Sequence[str], inputs: int, outputs: int) -> None:
        super().__init__()
        self.relations = RelationWeights(types, inputs, outputs)
        self.query_and_key = nn.Parameter(nn.init.xavier_uniform_(torch.empty(outputs, 2)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, nodes: Tensor, block: Block) -> Tensor:
        source, target, kind = block.listed_edges()
        if not len(source):
            return self.bias.expand(len(block.outputs), -1)
        groups = Groups(kind, target, len(block.outputs))
        relations = self.relations(groups)
        source, target, kind = source[groups.order], target[groups.order], kind[groups.order]

        # (x @ W) @ q equals x @ (W @ q), so an edge's score needs no vector of its own.
        probes = relations.times(self.query_and_key)
        node_scores = (nodes @ probes.t()).flatten()
        query = 2 * np.searchsorted(groups.types, kind)
        width = len(probes)
        scores = functional.leaky_relu(
            rows_of(node_scores, block.outputs[target] * width + query)
            + rows_of(node_scores, source * width + query + 1),
            0.2,
        )
        attention = _softmax(scores, on_device_of(nodes, target), len(block.outputs))
        return relations.sum(nodes, source, attention) + self.bias


def _softmax(scores: Tensor, target: Tensor, targets: int) -> Tensor:
    zeros = scores.new_zeros(targets)
    largest = zeros.scatter_reduce(0, target, scores.detach(), "amax", include_self=False)
    exponentials = (scores - largest.index_select(0, target)).exp()
    return exponentials / zeros.index_add(0, target, exponentials).index_select(0, target)
