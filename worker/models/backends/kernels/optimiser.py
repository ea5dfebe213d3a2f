"""AdamW that updates R-GCN's matrices from the two factors of their gradients.

A matrix's gradient is far larger than the few rows that it comes from. Writing it out and reading
it back would cost more than computing it.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from recli.worker.inputs.ragged import offsets_of
from recli.worker.models.backends.kernels import segments
from recli.worker.models.backends.relations import Backend, Groups, Relations

_MOMENTS = ("exp_avg", "exp_avg_sq")


class _Segments:
    def __init__(self, sizes: np.ndarray, matrices: list[Tensor]) -> None:
        self.matrices, (self.inputs, self.outputs) = matrices, matrices[0].shape
        self._layout = (len(matrices), offsets_of(sizes), _addresses(matrices))

    def run(self, kernel: Callable[[int, int], Callable[..., None]], *arguments: Any) -> None:
        kernel(self.inputs, self.outputs)(*self._layout, *arguments)


class _Factors(NamedTuple):
    parts: _Segments
    rows: np.ndarray
    grads: np.ndarray


class CompiledBackend(Backend):
    """One x86 core's way in training. Its products leave their factors to its own AdamW."""

    def __init__(self) -> None:
        self._factors: list[_Factors] = []

    def relations(
        self, groups: Groups, matrices: list[Tensor], training: bool, only_summed: bool
    ) -> Relations:
        if training and only_summed:
            return _CompiledRelations(groups, matrices, self._factors)
        return Relations(groups, matrices)

    def adamw(self, parameters: Iterable[Any], lr: float, decay: float) -> torch.optim.AdamW:
        optimiser = _FactorAdamW(parameters, lr, weight_decay=decay, fused=True)
        optimiser.factors = self._factors
        return optimiser


class _FactorAdamW(torch.optim.AdamW):
    """Its steps and its state are those of torch's, but those matrices never get a `grad`."""

    factors: list[_Factors]

    def step(self, closure: Any = None) -> Any:
        loss = super().step(closure)
        for factors in self.factors:
            self._update(*factors)
        self.factors.clear()
        return loss

    def _update(self, parts: _Segments, rows: np.ndarray, grads: np.ndarray) -> None:
        (group,) = self.param_groups
        lr, (beta1, beta2) = group["lr"], group["betas"]
        states = [self._state_of(matrix) for matrix in parts.matrices]
        counters = [state["step"] for state in states]
        torch._foreach_add_(counters, torch.ones(()), alpha=1)  # a plain 1 is wrapped for each
        steps = torch.stack(counters).double().numpy()
        moments = [_addresses(state[name] for state in states) for name in _MOMENTS]
        corrections = np.array([lr / (1 - beta1**steps), (1 - beta2**steps) ** -0.5], np.float32)
        constants = [1 - lr * group["weight_decay"], 1 - beta1, 1 - beta2, group["eps"]]
        parts.run(segments.adamw, *moments, *corrections, rows, grads, *constants)

    def _state_of(self, matrix: Tensor) -> dict[str, Tensor]:
        if not (state := self.state[matrix]):
            state |= {"step": torch.zeros(())} | {n: torch.zeros_like(matrix) for n in _MOMENTS}
        return state


class _CompiledRelations(Relations):
    """A kernel takes every type, with any number of rows."""

    def __init__(self, groups: Groups, matrices: list[Tensor], factors: list[_Factors]) -> None:
        super().__init__(groups, matrices)
        self._factors = factors

    def _rows_per_type(self) -> np.ndarray:
        return self._groups.groups_per_type

    def _multiply(self, rows: Tensor, sizes: np.ndarray) -> Tensor:
        # The one matrix gives the product a backward pass even if the rows need no gradient.
        parts = _Segments(sizes, self._matrices)
        return _Product.apply(rows, self._matrices[0], parts, self._factors)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, _: Tensor, parts: _Segments, factors: list[_Factors]
    ) -> Tensor:
        ctx.parts, ctx.rows, ctx.factors = parts, _floats(rows), factors
        results = rows.new_zeros(len(rows), parts.outputs)
        parts.run(segments.product, ctx.rows, results.numpy())
        return results

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        grads, row_grads = _floats(grad_outputs[0]), None
        ctx.factors.append(_Factors(ctx.parts, ctx.rows, grads))
        if ctx.needs_input_grad[0]:
            row_grads = torch.empty(ctx.rows.shape)
            ctx.parts.run(segments.row_gradients, grads, row_grads.numpy())
        return row_grads, None, None, None


def _floats(values: Tensor) -> np.ndarray:
    assert values.dtype == torch.float32, "the kernels read memory as float32"
    return values.detach().contiguous().numpy()


def _addresses(tensors: Iterable[Tensor]) -> np.ndarray:
    return np.array([tensor.data_ptr() for tensor in tensors], np.int64)
