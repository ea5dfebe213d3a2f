"""Dropout. On a CPU, drawing a mask would cost as much as a layer, so masks are cut from a tape."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from recli.worker.inputs import devices

_SHORTEST_TAPE = 1 << 20


def dropout(values: Tensor, rate: float) -> Tensor:
    """A mask's values are independent draws, and it starts at any of over 500,000 places."""
    if not rate or values.device.type in devices.BATCHED_DEVICES:
        return functional.dropout(values, rate)
    size = values.numel()
    tape = _tape(rate, max(2 << size.bit_length(), _SHORTEST_TAPE))
    start = int(torch.randint(len(tape) - size, ()))
    return values * tape[start : start + size].view(values.shape)


@lru_cache(8)
def _tape(rate: float, length: int) -> Tensor:
    """The same in every run, so that a resumed one need only restore torch's random state."""
    draws = torch.rand(length, generator=torch.Generator().manual_seed(length))
    return draws.ge_(rate).div_(1 - rate)
