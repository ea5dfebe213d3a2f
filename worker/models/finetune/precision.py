"""Matrix products with bfloat16 operands, which mean the same on every device."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from recli.worker.inputs.devices import training_precision
from recli.worker.models.backends.products import segment_product

_ROWS_STEP = 32  # oneDNN compiles and keeps a kernel for each shape


@cache
def cpu_has_bfloat16() -> bool:
    """x86's instructions. Any other CPU multiplies the rounded operands in float32."""
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None, mixed: bool) -> Tensor:
    """With `mixed`, the operands and the product are rounded, and so are their gradients."""
    if mixed:
        return _MixedProduct.apply(rows, weight, bias)
    if torch.is_grad_enabled():
        product = functional.linear(rows, weight)
    else:
        product = segment_product(rows, [len(rows)], weight.T)
    return product if bias is None else product + bias


class _MixedProduct(torch.autograd.Function):
    """It keeps only the rounded operands for the backward pass, which halves their memory."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(*(operands := (_operand(rows), weight.bfloat16())))
        product = _product(operands[0], operands[1].T, len(rows))
        return product if bias is None else product.add_(bias)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), (whole,) = ctx.saved_tensors, grad_outputs
        grads, (of_rows, _, of_bias) = _operand(whole), ctx.needs_input_grad
        row_grads = _product(grads, weight, len(whole)) if of_rows else None
        return row_grads, _product(grads.T, rows), whole.sum(0) if of_bias else None


def is_native(like: Tensor) -> bool:
    if like.is_cpu:
        return cpu_has_bfloat16()
    return training_precision(like.new_empty(0, dtype=torch.float32)) == torch.bfloat16


def _operand(rows: Tensor) -> Tensor:
    if not (rows.is_cpu and is_native(rows)):
        return rows.bfloat16()
    count, width = rows.shape
    padded = rows.new_empty(count + -count % _ROWS_STEP, width, dtype=torch.bfloat16)
    padded[:count], padded[count:] = rows, 0
    return padded


def _product(left: Tensor, right: Tensor, unpadded: int | None = None) -> Tensor:
    """Never a view, which autograd would not let an encoder's own code change in place."""
    if is_native(left):
        return left.mm(right)[:unpadded].float()
    product = left.float().mm(right.float())
    return product.copy_(product.bfloat16())


class MixedLinears(TorchFunctionMode):
    """Gives those products to code that is not ours."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is not functional.linear or kwargs:
            return func(*args, **kwargs or {})
        values, weight, bias = args[0], args[1], args[2] if args[2:] else None
        rows = linear(values.reshape(-1, values.shape[-1]), weight, bias, mixed=True)
        return rows.view(*values.shape[:-1], -1)
