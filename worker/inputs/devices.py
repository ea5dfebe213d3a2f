"""What differs between a CPU and a GPU."""

import numpy as np
import torch
from torch import Tensor

# On these, a step's cost is its number of kernels. Tests add "cpu" to run the same code there.
BATCHED_DEVICES = {"cuda"}


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def upload(array: np.ndarray, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """A copy from ordinary memory would wait for all of the GPU's work; a pinned one joins it."""
    tensor = torch.as_tensor(array, dtype=dtype)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def training_precision(reference: Tensor) -> torch.dtype:
    """For the operands of a batched product. GPUs before Ampere would only emulate bfloat16."""
    is_old = reference.is_cuda and torch.cuda.get_device_capability(reference.device) < (8, 0)
    return reference.dtype if is_old or reference.dtype != torch.float32 else torch.bfloat16
