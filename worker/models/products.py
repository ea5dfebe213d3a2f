"""Matrix products, through oneDNN where that is faster.

torch's default, MKL, leaves the wide vector units of AMD's CPUs unused. oneDNN compiles a kernel
for each shape, so it gets only whole blocks of rows, and the few rows left over go to torch.
"""

from typing import Any

import torch
from torch import Tensor, nn

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()

_BLOCK = 32
_FEWEST_VALUES = 64 * 256  # below this, the call costs more than it saves


def onednn_linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`values @ weight.T + bias` in float32, with no gradient."""
    return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")


def multiply_into(out: Tensor, rows: Tensor, matrix: Tensor) -> None:
    if blocked := _rows_for_onednn(rows):
        out[:blocked] = onednn_linear(rows[:blocked], matrix.T)
        rows, out = rows[blocked:], out[blocked:]
    torch.mm(rows, matrix, out=out)


def matrix_gradient(rows: Tensor, grads: Tensor) -> Tensor:
    """`rows.T @ grads`."""
    if not (blocked := _rows_for_onednn(rows)):
        return rows.T @ grads
    gradient = onednn_linear(rows[:blocked].T, grads[:blocked].T)
    return gradient.addmm_(rows[blocked:].T, grads[blocked:])


def _rows_for_onednn(rows: Tensor) -> int:
    count, width = rows.shape
    is_large = count >= 2 * _BLOCK and count * width >= _FEWEST_VALUES
    can_run = HAS_ONEDNN and rows.is_cpu and rows.dtype == torch.float32
    return count - count % _BLOCK if is_large and can_run else 0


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
        ctx.sizes = sizes
        result = rows.new_empty(len(rows), matrices[0].shape[1])
        for part, matrix, out in zip(rows.split(sizes), matrices, result.split(sizes), strict=True):
            multiply_into(out, part, matrix)
        return result

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        rows, *matrices = ctx.saved_tensors
        grads = grad_outputs[0].split(ctx.sizes)
        row_grads = None
        if ctx.needs_input_grad[0]:
            row_grads = torch.empty_like(rows)
            for grad, matrix, out in zip(grads, matrices, row_grads.split(ctx.sizes), strict=True):
                multiply_into(out, grad, matrix.T)
        return row_grads, None, *map(matrix_gradient, rows.split(ctx.sizes), grads)
