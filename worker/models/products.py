"""Matrix products, through oneDNN where that is faster.

torch's default, MKL, leaves the wide vector units of AMD's CPUs unused. oneDNN compiles a kernel
for each shape, so it gets only whole blocks of rows, and the few rows left over go to torch.
"""

import torch
from torch import Tensor

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()

_BLOCK = 32
_NARROWEST = 256  # below this, the call costs more than it saves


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
    is_large = count >= 2 * _BLOCK and width >= _NARROWEST
    can_run = HAS_ONEDNN and rows.is_cpu and rows.dtype == torch.float32
    return count - count % _BLOCK if is_large and can_run else 0
