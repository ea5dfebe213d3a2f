"""Dropout that takes four decisions from each 64-bit draw; torch's draws one at a time on a CPU."""

import torch
from torch import Tensor


def dropout(values: Tensor, rate: float) -> Tensor:
    if not rate:
        return values
    draws = torch.empty((values.numel() + 3) // 4, dtype=torch.int64, device=values.device)
    noise = draws.random_(-(2**63), None).view(torch.int16)[: values.numel()].view(values.shape)
    kept = noise >= int(rate * 2**16) - 2**15
    return values * kept.view(torch.uint8).to(values.dtype).div_(1 - rate)
