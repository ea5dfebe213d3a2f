"""Linear layers through oneDNN, for inference on a CPU."""

import torch
from torch import Tensor, nn

from recli.worker.models.backends.products import HAS_ONEDNN, onednn_linear, passes_probe


def _packed(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach())


class _OneDnnLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = _packed(linear.weight)
        self.bias = linear.bias

    def forward(self, values: Tensor) -> Tensor:
        return onednn_linear(values, self.weight, self.bias)


def use_onednn(model: nn.Module) -> None:
    def on_a_batch(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return onednn_linear(values.unflatten(0, (2, -1)), _packed(weight), bias).flatten(0, 1)

    if not (HAS_ONEDNN and passes_probe(on_a_batch)):
        return
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Linear:
                setattr(module, name, _OneDnnLinear(child))
