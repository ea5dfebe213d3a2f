"""Linear layers through oneDNN, for inference on a CPU."""

import torch
from torch import Tensor, nn


class _OneDnnLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach())
        self.bias = linear.bias

    def forward(self, values: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(values, self.weight, self.bias, "none", [], "")


def use_onednn(model: nn.Module) -> None:
    """Still float32. torch's default, MKL, leaves the wide vector units of AMD's CPUs unused."""
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()):
        return
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Linear:
                setattr(module, name, _OneDnnLinear(child))
