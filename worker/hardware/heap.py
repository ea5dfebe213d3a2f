"""The process's own memory."""

import ctypes


def release_free_memory() -> None:
    """Tensors of ever new sizes leave holes in glibc's heap, which would grow by gigabytes."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
