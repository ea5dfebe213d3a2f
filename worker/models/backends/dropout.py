"""Dropout. On a CPU, drawing a mask would cost as much as a layer, so masks are cut from a tape."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from recli.worker.inputs import devices

_SHORTEST_TAPE = 1 << 20


class BatchMasks:
    """Gives the parts of a batch the masks that the whole batch would have had.

    Rows are in the examples' order, so a part's mask is a slice of the whole one. The parts are
    first run to count their values. Each then starts from the same random state.
    """

    def __init__(self) -> None:
        self._sizes: list[list[int]] = []  # for each part, of each dropout in turn
        self._part: int | None = None
        self._calls = 0

    @contextmanager
    def counting(self) -> Iterator[None]:
        self._sizes.append([])
        with self.applying(None), torch.no_grad():
            yield

    @contextmanager
    def applying(self, part: int | None) -> Iterator[None]:
        self._part, self._calls = part, 0
        token = _batch_masks.set(self)
        try:
            yield
        finally:
            _batch_masks.reset(token)

    def dropout(self, values: Tensor, rate: float) -> Tensor:
        if self._part is None:
            self._sizes[-1].append(values.numel())
            return values
        sizes = [sum(own[self._calls : self._calls + 1]) for own in self._sizes]
        self._calls += 1
        mask = _mask(sum(sizes), rate, values)[sum(sizes[: self._part]) :]
        return values * mask[: values.numel()].view(values.shape)


_batch_masks: ContextVar[BatchMasks | None] = ContextVar("batch_masks", default=None)


def dropout(values: Tensor, rate: float) -> Tensor:
    """For values whose rows are in the examples' order. In predicting, `rate` is to be 0."""
    if rate and (masks := _batch_masks.get()):
        return masks.dropout(values, rate)
    if not rate or values.device.type in devices.BATCHED_DEVICES:
        return functional.dropout(values, rate)
    return values * _mask(values.numel(), rate, values).view(values.shape)


def _mask(size: int, rate: float, like: Tensor) -> Tensor:
    """On a CPU its values are independent draws, and it starts at any of over 500,000 places."""
    if like.device.type in devices.BATCHED_DEVICES:
        return functional.dropout(like.new_ones(size), rate)
    tape = _tape(rate, max(2 << size.bit_length(), _SHORTEST_TAPE))
    start = int(torch.randint(len(tape) - size, ()))
    return tape[start : start + size]


@lru_cache(8)
def _tape(rate: float, length: int) -> Tensor:
    """The same in every run, so that a resumed one need only restore torch's random state."""
    draws = torch.rand(length, generator=torch.Generator().manual_seed(length))
    return draws.ge_(rate).div_(1 - rate)
