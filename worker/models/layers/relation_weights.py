"""A weight matrix for each edge type."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from recli.worker.inputs.graph import SELF_LOOP
from recli.worker.models.backends.choice import backend_for
from recli.worker.models.backends.relations import Backend, Groups, Relations

# Rare edge types get few updates, so what they start with stays in the model as noise.
_NEIGHBOUR_GAIN = 0.1


class RelationWeights(nn.Module):
    """Each matrix is its own parameter, so that the optimiser skips the types a batch lacks."""

    backend: Backend | None = None  # a trainer sets its own

    def __init__(
        self, types: Sequence[str], inputs: int, outputs: int, only_summed: bool = False
    ) -> None:
        """`only_summed` promises that the matrices are used only through `Relations.sum`."""
        super().__init__()
        gains = [1 if name == SELF_LOOP else _NEIGHBOUR_GAIN for name in types]
        self.matrices = nn.ParameterList(
            nn.init.xavier_uniform_(torch.empty(inputs, outputs), gain) for gain in gains
        )
        self._by_type: list[Tensor] = list(self.matrices)  # far quicker to index
        self._only_summed = only_summed

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        super()._apply(*arguments, **options)
        self._by_type = list(self.matrices)  # a move to another device can replace them
        return self

    def forward(self, groups: Groups) -> Relations:
        """There must be a group."""
        matrices = [self._by_type[kind] for kind in groups.types.tolist()]
        backend = self.backend or backend_for(matrices[0].device)
        return backend.relations(groups, matrices, self.training, self._only_summed)
