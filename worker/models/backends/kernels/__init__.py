"""R-GCN's products and AdamW for one x86 core, compiled at run time for a layer's widths."""

from importlib.util import find_spec

import torch

# The lanes of a vector, and the vectors in a tile's row. Six such rows nearly fill the registers.
TILE_SHAPES = {"AVX512": (16, 4), "AVX2": (8, 2)}


def can_compile() -> bool:
    """llvmlite is installed only on x86, and a bare source tree runs without it."""
    has_parts = bool(find_spec("llvmlite")) and hasattr(torch, "_foreach_add_")  # which is private
    return has_parts and torch.backends.cpu.get_cpu_capability() in TILE_SHAPES
