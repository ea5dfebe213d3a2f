"""The last module that the warm process imports."""

import gc

import torch

# The collector would otherwise write to, and so copy, all of these objects in every job.
gc.freeze()
gc.enable()


def count_gpus() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
