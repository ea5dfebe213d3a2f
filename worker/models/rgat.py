"""Relational attention (Busbridge et al. 2019), equal to PyTorch Geometric's default `RGATConv`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from worker.graphs.ragged import offsets_of, select
from worker.graphs.receptive_field import Block
from worker.models.messages import on_device_of, rows_of
from worker.models.relations import Groups, RelationWeights


class RGAT(nn.Module):
    """One head of additive attention, normalised across all of a node's edges."""

    def __init__(self, types: Sequence[str], inputs: int, outputs: int) -> None:
        super().__init__()
        self.relations = RelationWeights(types, inputs, outputs)
        self.query_and_key = nn.Parameter(nn.init.xavier_uniform_(torch.empty(outputs, 2)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, nodes: Tensor, block: Block) -> Tensor:
        source, target, kind = _listed_edges(block)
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


def _listed_edges(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Attention weighs every edge, so a clique must be written out, one batch at a time."""
    if block.clique_type is None:
        return block.source, block.target, block.type
    source, target = select(offsets_of(np.bincount(block.clique)), block.clique[block.outputs])
    others = source != block.outputs[target]
    return (
        np.concatenate([block.source, source[others]]),
        np.concatenate([block.target, target[others]]),
        np.concatenate([block.type, np.full(others.sum(), block.clique_type)]),
    )


def _softmax(scores: Tensor, target: Tensor, targets: int) -> Tensor:
    zeros = scores.new_zeros(targets)
    largest = zeros.scatter_reduce(0, target, scores.detach(), "amax", include_self=False)
    exponentials = (scores - largest.index_select(0, target)).exp()
    return exponentials / zeros.index_add(0, target, exponentials).index_select(0, target)
