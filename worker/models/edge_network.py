"""The graph parser's network: which tokens have edges, and how each labels the other tokens."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recli.worker.inputs.ragged import offsets_of, owner_of, select
from recli.worker.models.backends.dropout import dropout
from recli.worker.models.backends.messages import rows_of
from recli.worker.models.backends.products import Linear
from recli.worker.models.layers.bilstm import BiLSTM

_WIDTH, _PAIR_WIDTH = 320, 128
_FARTHEST = 16  # distances beyond this share an embedding


class EdgeNetwork(nn.Module):
    """BiLSTMs read the sentence once. Smaller ones then read it once for each predicate.

    The second reading keeps an argument's tokens together, which a score for each pair does not.
    """

    def __init__(self, inputs: int, labels: int, drops_out: bool = True) -> None:
        super().__init__()
        self._drops_out = drops_out
        self.narrow = Linear(inputs, _WIDTH)
        self.sentence = nn.ModuleList(BiLSTM(_WIDTH, _WIDTH // 2) for _ in range(2))
        self.predicate = nn.Sequential(
            Linear(_WIDTH, _PAIR_WIDTH), nn.ReLU(), nn.Linear(_PAIR_WIDTH, 1)
        )
        self.as_argument = Linear(_WIDTH, 2 * _PAIR_WIDTH)
        self.as_predicate = Linear(_WIDTH, 2 * _PAIR_WIDTH)
        self.distance = nn.Parameter(0.3 * torch.randn(2 * _FARTHEST + 1, _PAIR_WIDTH))
        self.frame = nn.ModuleList(BiLSTM(_PAIR_WIDTH, _PAIR_WIDTH // 2) for _ in range(2))
        self.label = Linear(_PAIR_WIDTH, labels + 1)

    def read(self, features: Tensor, lengths: np.ndarray) -> tuple[Tensor, Tensor]:
        """Each token's state, and the logit that it is a predicate: a token that has edges."""
        states = self.narrow(self._prepared(features, 0.25))
        for lstm in self.sentence:
            states = states.add(lstm(self._prepared(states, 0.3), lengths), alpha=2)
        states = self._prepared(states, 0.3)
        return states, self.predicate(states)[:, 0]

    def label_tokens(
        self, states: Tensor, lengths: np.ndarray, predicates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Tensor]:
        """Each predicate with each token of its sentence, and their logits. Class 0 is no edge."""
        offsets = offsets_of(lengths)
        sentence = owner_of(offsets, predicates)
        target, frame = select(offsets, sentence)
        source = predicates[frame]
        argument, argument_factor = rows_of(self.as_argument(states), target).chunk(2, 1)
        own, own_factor = rows_of(self.as_predicate(rows_of(states, predicates)), frame).chunk(2, 1)
        distance = np.clip(target - source, -_FARTHEST, _FARTHEST) + _FARTHEST
        pairs = torch.addcmul(argument + own, argument_factor, own_factor)
        pairs = (pairs + rows_of(self.distance, distance)).relu()
        for lstm in self.frame:
            pairs = pairs.add(lstm(self._prepared(pairs, 0.1), lengths[sentence]), alpha=2)
        return source, target, self.label(self._prepared(pairs, 0))

    def _prepared(self, values: Tensor, rate: float) -> Tensor:
        normalised = functional.layer_norm(values, values.shape[1:])
        return dropout(normalised, rate if self.training and self._drops_out else 0)
