"""What a run records, beside its settings, seed and data, so that it can be repeated."""

import platform
import resource
import sys
from importlib.metadata import version
from typing import Any

import numpy as np
import optuna
import spacy
import torch

from recli.shared.versions import CODE


def describe_environment(device: torch.device) -> dict[str, Any]:
    libraries = (torch, np, spacy, optuna)
    return {
        "recli": CODE,
        "python": platform.python_version(),
        **{library.__name__: str(library.__version__) for library in libraries},
        **{name: version(name) for name in ("transformers", "torch_geometric")},  # unimported
        "platform": platform.platform(),
        "processor": (
            torch.cuda.get_device_name(device)
            if device.type == "cuda"
            else f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
        ),
        "threads": torch.get_num_threads(),
    }


def peak_memory_mb() -> float:
    """The most resident memory so far, counting the mapped features and shared libraries."""
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)
