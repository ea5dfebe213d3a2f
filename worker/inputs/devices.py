"""What differs between a CPU and a GPU."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recli.worker.hardware.cards import probe, visible_ids, wanted_among

# On these, a step's cost is its number of kernels. Tests add "cpu" to run the same code there.
BATCHED_DEVICES = {"cuda"}


@cache
def default_device(gpus: str | None) -> torch.device:
    """The first GPU that works, for work in the caller's process. `gpus` is RECLI_GPUS."""
    for number in wanted_among(ids := visible_ids(), gpus):
        (card,) = probe(ids, [number])
        if not card.problem:
            return torch.device(card.device)
        logging.getLogger("recli").warning("Not using GPU %d: %s", number, card.problem)
    return torch.device("cpu")


@contextmanager
def whole_float32() -> Iterator[None]:
    """From Ampere on, cuDNN's LSTM would round to TF32, in the backward pass too."""
    settings: Any = torch.backends.cudnn.rnn
    before, settings.fp32_precision = settings.fp32_precision, "ieee"
    try:
        yield
    finally:
        settings.fp32_precision = before


def upload(array: np.ndarray, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """A copy from ordinary memory would wait for all of the GPU's work; a pinned one joins it."""
    tensor = torch.as_tensor(array, dtype=dtype)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def training_precision(reference: Tensor) -> torch.dtype:
    """For the operands of a batched product. GPUs before Ampere would only emulate bfloat16."""
    is_old = reference.is_cuda and torch.cuda.get_device_capability(reference.device) < (8, 0)
    return reference.dtype if is_old or reference.dtype != torch.float32 else torch.bfloat16
