"""The format of an artifact: flat arrays and JSON, in one safetensors file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from recli.shared.errors import InputError, Unavailable

_JSON = "json"
_KINDS = {"F": "<f", "I": "<i", "U": "<u"}


@dataclass(frozen=True)
class Artifact:
    arrays: dict[str, Any]  # memory-mapped NumPy arrays
    meta: Any


def write_artifact(path: Path, arrays: Mapping[str, np.ndarray], meta: Any) -> None:
    # The JSON is an array too, because safetensors limits the size of its header.
    encoded = np.frombuffer(json.dumps(meta).encode(), dtype=np.uint8)
    packed = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    try:  # straight to the file: a checkpoint is too large to copy in memory
        save_file({**packed, _JSON: encoded}, path)
    except SafetensorError as error:
        raise Unavailable(f"Cannot write to {path.parent}: {error}. Free some space.") from error


def read_artifact(path: Path) -> Artifact:
    """The arrays are read-only. safetensors itself maps a file only for torch."""
    try:
        return _mapped(path)
    except (FileNotFoundError, ValueError, KeyError) as error:
        raise InputError(f"{path} is missing or damaged. Copy it again.") from error


def _mapped(path: Path) -> Artifact:
    mapped = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int(mapped[:8].view("<u8")[0])
    arrays = {}
    for name, place in json.loads(mapped[8:start].tobytes()).items():
        kind, (begin, end) = place["dtype"], place["data_offsets"]
        dtype = "?" if kind == "BOOL" else f"{_KINDS[kind[0]]}{int(kind[1:]) // 8}"
        arrays[name] = mapped[start + begin : start + end].view(dtype).reshape(place["shape"])
    meta = json.loads(arrays.pop(_JSON).tobytes())
    return Artifact(arrays, meta)
