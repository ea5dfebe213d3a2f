"""One weight matrix for each edge type, applied once to each (node, type) pair."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recli.worker.inputs import devices
from recli.worker.inputs.ragged import expand, offsets_of
from recli.worker.models.backends.messages import on_device_of, rows_of, sum_rows
from recli.worker.models.backends.products import rounded_up, segment_product

_TILE_ROWS = 64


class Groups:
    """Edges grouped by type and then by target. `order` puts edges in that order."""

    def __init__(self, kind: np.ndarray, target: np.ndarray, outputs: int) -> None:
        keys = kind * outputs + target
        self.order = np.argsort(keys, kind="stable")
        keys = keys[self.order]
        self.starts = np.flatnonzero(np.diff(keys, prepend=-1))
        self.sizes = np.diff(self.starts, append=len(keys))
        self.outputs = outputs
        kinds, self.target = np.divmod(keys[self.starts], outputs)
        counts = np.bincount(kinds)
        self.types = np.flatnonzero(counts)
        self.groups_per_type = counts[self.types]

    def padded(self, rows_per_type: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`starts` and `target`, with empty groups after each type's own. Those sum to zero."""
        places = expand(offsets_of(rows_per_type)[:-1], self.groups_per_type)[0]
        sizes, target = np.zeros((2, rows_per_type.sum()), dtype=np.int64)
        sizes[places], target[places] = self.sizes, self.target
        return offsets_of(sizes)[:-1], target


class Relations:
    """The matrices of the types in a batch. This is a CPU's way: a product for each type."""

    def __init__(self, groups: Groups, matrices: list[Tensor]) -> None:
        self._groups, self._matrices = groups, matrices

    def sum(self, table: Tensor, source: np.ndarray, weights: Tensor) -> Tensor:
        """For each output node, the sum over its edges of `weight * table[source] @ matrix`.

        `source` and `weights` are in the groups' order.
        """
        sizes = self._rows_per_type()
        starts, target = self._groups.padded(sizes)
        products = self._multiply(sum_rows(table, source, starts, weights), sizes)
        result = table.new_zeros(self._groups.outputs, products.shape[1])
        return result.index_add_(0, on_device_of(table, target), products)

    def times(self, vectors: Tensor) -> Tensor:
        """Each matrix times `vectors`, transposed and one below another."""
        return torch.cat([vectors.t().mm(matrix.t()) for matrix in self._matrices])

    def _rows_per_type(self) -> np.ndarray:
        return rounded_up(self._groups.groups_per_type, self._matrices[0])

    def _multiply(self, rows: Tensor, sizes: np.ndarray) -> Tensor:
        return segment_product(rows, sizes.tolist(), *self._matrices)


class TiledRelations(Relations):
    """A GPU's way: each type's rows fill whole tiles, and one batched product does them all."""

    def __init__(self, groups: Groups, matrices: list[Tensor], precision: torch.dtype) -> None:
        super().__init__(groups, matrices)
        self._stacked, self._precision = torch.stack(matrices), precision

    def times(self, vectors: Tensor) -> Tensor:
        return (self._stacked @ vectors).mT.flatten(0, 1)

    def _rows_per_type(self) -> np.ndarray:
        counts = self._groups.groups_per_type
        return counts + -counts % _TILE_ROWS

    def _multiply(self, rows: Tensor, sizes: np.ndarray) -> Tensor:
        # Cast after they are copied out, so that the tiles' gradients are summed in float32.
        matrices = rows_of(self._stacked, np.repeat(np.arange(len(sizes)), sizes // _TILE_ROWS))
        tiles = rows.view(len(matrices), _TILE_ROWS, -1)
        products = torch.bmm(tiles.to(self._precision), matrices.to(self._precision))
        return products.flatten(0, 1).to(rows.dtype)


class Backend:
    """How a device multiplies rows by their types' matrices, and updates those. This is a CPU."""

    def relations(
        self, groups: Groups, matrices: list[Tensor], training: bool, only_summed: bool
    ) -> Relations:
        return Relations(groups, matrices)

    def adamw(self, parameters: Iterable[Any], lr: float, decay: float) -> torch.optim.AdamW:
        return torch.optim.AdamW(parameters, lr, weight_decay=decay, fused=True)


class TiledBackend(Backend):
    def relations(
        self, groups: Groups, matrices: list[Tensor], training: bool, only_summed: bool
    ) -> Relations:
        precision = devices.training_precision(matrices[0]) if training else matrices[0].dtype
        return TiledRelations(groups, matrices, precision)
