"""One weight matrix for each edge type, applied once to each (node, type) pair."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from worker.graphs.graph import SELF_LOOP
from worker.models.messages import on_device_of, sum_rows
from worker.models.products import segment_product

# Rare edge types get few updates, so what they start with stays in the model as noise.
_NEIGHBOUR_GAIN = 0.1


class Groups:
    """Edges grouped by type and then by target. `order` puts edges in that order."""

    def __init__(self, kind: np.ndarray, target: np.ndarray, outputs: int) -> None:
        keys = kind * outputs + target
        self.order = np.argsort(keys, kind="stable")
        unique, self.starts, self.sizes = np.unique(
            keys[self.order], return_index=True, return_counts=True
        )
        self.outputs = outputs
        self.target = unique % outputs
        self.types, self.groups_per_type = np.unique(unique // outputs, return_counts=True)


class RelationWeights(nn.Module):
    """Each matrix is its own parameter, so that the optimiser skips the types a batch lacks."""

    def __init__(self, types: Sequence[str], inputs: int, outputs: int) -> None:
        super().__init__()
        self.width = outputs
        gains = [1 if name == SELF_LOOP else _NEIGHBOUR_GAIN for name in types]
        self.matrices = nn.ParameterList(
            nn.init.xavier_uniform_(torch.empty(inputs, outputs), gain) for gain in gains
        )

    def of(self, groups: Groups) -> list[Tensor]:
        return [self.matrices[kind] for kind in groups.types.tolist()]

    def forward(self, table: Tensor, source: np.ndarray, weights: Tensor, groups: Groups) -> Tensor:
        """For each output node, the sum over its edges of `weight * table[source] @ matrix`.

        `source` and `weights` are in the groups' order.
        """
        result = table.new_zeros(groups.outputs, self.width)
        if not len(source):
            return result
        sums = sum_rows(table, source, groups.starts, weights)
        products = segment_product(sums, groups.groups_per_type.tolist(), *self.of(groups))
        return result.index_add_(0, on_device_of(table, groups.target), products)
