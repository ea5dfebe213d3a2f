"""A bidirectional LSTM over sentences that are stored one after another."""

import numpy as np
import torch
from torch import Tensor, nn

from recli.worker.inputs.devices import whole_float32
from recli.worker.inputs.ragged import expand, offsets_of, similar_lengths
from recli.worker.models.backends.messages import rows_of

_PADDED_TOKENS = 1024


class BiLSTM(nn.Module):
    """Equal to torch's on packed sequences, which a CPU runs several times slower than padded ones.

    Each direction reads its own copy with the padding last, so no token ever sees any.
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.forwards, self.backwards = nn.LSTM(inputs, hidden), nn.LSTM(inputs, hidden)

    @whole_float32()
    def forward(self, tokens: Tensor, lengths: np.ndarray) -> Tensor:
        starts = offsets_of(lengths)
        budget = _PADDED_TOKENS if tokens.is_cpu else 64 * _PADDED_TOKENS
        groups = similar_lengths(lengths, budget)
        states, order = [], []
        for group in groups:
            first, length = starts[group], lengths[group]
            step, column = expand(np.zeros_like(first), length)
            steps = np.minimum(np.arange(length.max())[:, None], length - 1)
            forwards = _read(self.forwards, tokens, first + steps, step * len(group) + column)
            back = (length[column] - 1 - step) * len(group) + column
            backwards = _read(self.backwards, tokens, first + length - 1 - steps, back)
            states.append(torch.cat([forwards, backwards], 1))
            order.append(first[column] + step)
        places = np.argsort(np.concatenate(order))
        return rows_of(torch.cat(states), places)


def _read(lstm: nn.LSTM, tokens: Tensor, padded: np.ndarray, kept: np.ndarray) -> Tensor:
    inputs = rows_of(tokens, padded.ravel()).view(*padded.shape, -1)
    return rows_of(lstm(inputs)[0].flatten(0, 1), kept)
