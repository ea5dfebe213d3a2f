"""A classifier for entities that the encoder has not seen marked as a pair."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recli.worker.inputs.examples import ROLES
from recli.worker.inputs.parses import Passage
from recli.worker.models.backends.dropout import dropout
from recli.worker.models.backends.messages import rows_of
from recli.worker.models.backends.products import Linear, activated

_WIDTH = 512
_GAPS = np.array([0, 1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 36])  # in tokens. Overlapping is one more
_UNTYPED_SHARE = 0.05  # of the pairs in training, so that it can do without types


class PairwiseClassifier(nn.Module):
    """It reads the two entities and their product, their types, and what lies between them."""

    def __init__(self, entity: int, rest: int, labels: int, typed_roles: Sequence[str]) -> None:
        """`entity` and `rest` are widths. A typed role is such as `subject person`."""
        super().__init__()
        self._numbers = {name: number for number, name in enumerate(typed_roles)}
        self.roles = nn.ModuleList(Linear(entity, 2 * _WIDTH) for _ in ROLES)
        self.rest = Linear(rest, _WIDTH)
        self.types = nn.Parameter(0.3 * torch.randn(len(typed_roles), 2 * _WIDTH))
        self.gaps = nn.Parameter(0.3 * torch.randn(2 * (len(_GAPS) + 1), _WIDTH))
        self.labels = nn.Linear(_WIDTH, labels)

    def forward(
        self, entities: Sequence[Tensor], rest: Tensor, passages: Sequence[Passage], rate: float
    ) -> Tensor:
        has_types = dropout(rest.new_ones(len(rest), 1), _UNTYPED_SHARE * bool(rate)) > 0
        halves = []
        for role, (project, own) in enumerate(zip(self.roles, entities, strict=True)):
            names = (f"{ROLES[role]} {passage.types[role]}" for passage in passages)
            numbers = np.array([self._numbers.get(name, 0) for name in names])
            types = rows_of(self.types, numbers) * rows_of(self._is_type, numbers) * has_types
            halves.append((project(dropout(own, rate)) + types).chunk(2, 1))
        (subject, left), (object, right) = halves
        between = self.rest(dropout(rest, rate)) + rows_of(self.gaps, _gaps(passages))
        hidden = activated(functional.gelu, subject + object + left * right + between)
        return self.labels(dropout(hidden, rate))

    @property
    def _is_type(self) -> Tensor:
        """The first row is that of a type which train lacks."""
        return torch.arange(len(self.types), device=self.types.device)[:, None] > 0


def _gaps(passages: Sequence[Passage]) -> np.ndarray:
    spans = np.array([passage.spans for passage in passages])
    starts, ends = spans[..., 0], spans[..., 1]
    is_backward = starts[:, 0] > starts[:, 1]
    return 2 * np.searchsorted(_GAPS, starts.max(1) - ends.min(1), "right") + is_backward
