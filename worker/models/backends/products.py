"""Matrix products, through oneDNN where that is faster.

torch's default, MKL, leaves the wide vector units of AMD's CPUs unused. oneDNN compiles a kernel
for each shape, so it gets only round numbers of rows, and any rows left over go to torch.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

log = logging.getLogger("recli")

# The operators are private to torch, so a build may lack them. `onednn_works` tries them.
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.mkl.is_available()
    and all(
        hasattr(torch.ops.mkldnn, name) for name in ("_linear_pointwise", "_reorder_linear_weight")
    )
)

_LARGEST_STEP = 64  # between round numbers
_FEWEST_PRODUCTS = 1_150_000  # below this, the call costs more than it saves
_READING_ROWS = 4  # reading a matrix from memory costs as much as multiplying this many rows


def onednn_linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`values @ weight.T + bias` in float32, with no gradient."""
    return torch.ops.mkldnn._linear_pointwise.default(values, weight, bias, "none", [], "")


def passes_probe(linear: Callable[[Tensor, Tensor, Tensor], Tensor]) -> bool:
    """Whether `linear` gives `values @ weight.T + bias` for small integers, which are exact.

    Never call it at import: it may start OpenMP's threads, and a process that has them cannot
    fork safely. It leaves torch's random numbers alone.
    """
    draw = np.random.default_rng(0).integers
    values, weight, bias = (draw(-2, 3, shape) for shape in ((24, 32), (16, 32), 16))
    try:
        with torch.no_grad():
            found = linear(*(torch.from_numpy(own).float() for own in (values, weight, bias)))
        if found.tolist() == (values @ weight.T + bias).tolist():
            return True
        problem = "a wrong result"
    except Exception as error:  # noqa: BLE001  # a private operator may fail in any way
        problem = type(error).__name__
    log.info("oneDNN gave %s in torch %s. Using plain products.", problem, torch.__version__)
    return False


@cache
def onednn_works() -> bool:
    """Tries each memory layout that training gives the operator."""

    def forward(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return _multiply(values, weight.t().contiguous(), 1) + bias

    def gradient(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return _matrix_gradient(values.t().contiguous(), weight.t().contiguous(), 1) + bias

    return HAS_ONEDNN and all(map(passes_probe, (onednn_linear, forward, gradient)))


def rounded_up(counts: np.ndarray, matrix: Tensor) -> np.ndarray:
    """Numbers of rows that leave none over."""
    size = _size_for_onednn(matrix)
    return np.array([count + -count % (_step(count, size) or 1) for count in counts.tolist()])


def _size_for_onednn(matrix: Tensor) -> int:
    suits = matrix.is_cpu and matrix.dtype == torch.float32
    return matrix.numel() if suits and onednn_works() else 0


@cache
def _step(count: int, matrix_size: int) -> int:
    """Round numbers have three significant bits. It is 0 if oneDNN is not to be used."""
    if not count or (count + _READING_ROWS) * matrix_size < _FEWEST_PRODUCTS:
        return 0
    return min(1 << max(count.bit_length() - 3, 0), _LARGEST_STEP)


def _multiply(rows: Tensor, matrix: Tensor, step: int) -> Tensor:
    if not step:
        return rows.mm(matrix)
    if not (over := rows.shape[0] % step):
        return onednn_linear(rows, matrix.t())
    return torch.cat([onednn_linear(rows[:-over], matrix.t()), rows[-over:].mm(matrix)])


def _matrix_gradient(rows: Tensor, grads: Tensor, step: int) -> Tensor:
    if not step:
        return rows.t().mm(grads)
    if not (over := rows.shape[0] % step):
        return onednn_linear(_transposed(rows), grads.t())
    gradient = onednn_linear(_transposed(rows[:-over]), grads[:-over].t())
    return gradient.addmm_(rows[-over:].t(), grads[-over:])


def _transposed(rows: Tensor) -> Tensor:
    """oneDNN needs a copy. Shuffling one pixel's channels is torch's only vectorised transpose."""
    if (count := rows.shape[0]) < _LARGEST_STEP // 2:
        return rows.t()
    pixel = rows.reshape(1, 1, 1, -1).permute(0, 3, 1, 2)
    return torch.channel_shuffle(pixel, count).view(-1, count)


def activated(function: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    """In few shapes, since a CPU keeps a GELU kernel for each. It may overwrite `rows`."""
    if rows.requires_grad or not rows.is_cpu:
        return function(rows)
    for some in rows.split(_LARGEST_STEP):
        some.copy_(function(some))
    return rows


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


class Linear(nn.Linear):
    """torch's linear layer on rows, with these products in both passes."""

    def forward(self, rows: Tensor) -> Tensor:
        return segment_product(rows, [len(rows)], self.weight.T) + self.bias


def segment_product(rows: Tensor, sizes: list[int], *matrices: Tensor) -> Tensor:
    """Multiplies consecutive segments of rows by their own matrices, as one node of autograd."""
    return _SegmentProduct.apply(rows, sizes, *matrices)


class _SegmentProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, sizes: list[int], *matrices: Tensor) -> Tensor:
        ctx.save_for_backward(rows, *matrices)
        matrix_size = _size_for_onednn(matrices[0])
        ctx.sizes, ctx.steps = sizes, [_step(count, matrix_size) for count in sizes]
        return _joined(list(map(_multiply, rows.split(sizes), matrices, ctx.steps)))

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        rows, *matrices = ctx.saved_tensors
        grads = grad_outputs[0].contiguous().split(ctx.sizes)
        row_grads = None
        if ctx.needs_input_grad[0]:
            row_grads = _joined(list(map(_multiply, grads, map(Tensor.t, matrices), ctx.steps)))
        return row_grads, None, *map(_matrix_gradient, rows.split(ctx.sizes), grads, ctx.steps)
