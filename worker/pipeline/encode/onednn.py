"""Linear layers through oneDNN, for inference on a CPU."""

import torch
from torch import Tensor, nn

from recli.worker.models.backends.products import HAS_ONEDNN, onednn_linear


class _OneDnnLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach())
        self.bias = linear.bias

    def forward(self, values: Tensor) -> Tensor:
        return onednn_linear(values, self.weight, self.bias)


def use_onednn(model: nn.Module) -> None:
    if not HAS_ONEDNN:
        return
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Linear:
                setattr(module, name, _OneDnnLinear(child))
