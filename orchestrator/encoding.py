"""Which layers of which encoder give a token its vector, and how wide that is."""

import json
import re
from dataclasses import asdict
from typing import Any

from shared.downloads.encoders import BERT, Encoder, encoder_file, resolve_encoder
from shared.errors import InputError
from shared.settings import Settings
from shared.word_vectors import VectorFile

# How new vectors are made. A job and an export record it, so that theirs stay as they were.
ENCODING = {"pieces": "sentence", "scale": "bounded"}

_GLOVE_WIDTH = 100
_BERT = {"number of layers": 12, "width": 768}
# The names that transformers' configurations map to `num_hidden_layers` and `hidden_size`.
_CONFIG_KEYS = {
    "number of layers": (
        "num_hidden_layers",
        "n_layers",
        "n_layer",
        "num_layers",
        "encoder_layers",
    ),
    "width": ("hidden_size", "dim", "n_embd", "d_model"),
}


def choose_features(name: str, layers: str, settings: Settings) -> dict[str, Any]:
    """The `encoder`, its first and last `layers`, and `ENCODING`, as an encode job takes them."""
    encoder = resolve_encoder(name, settings)
    return {
        "encoder": asdict(encoder),
        "layers": list(_layer_range(layers, name, _size(encoder, "number of layers", settings))),
        **ENCODING,
    }


def features_identity(features: dict[str, Any]) -> list[object]:
    """Without the encoder's place, because its folder can move."""
    return [features["encoder"]["revision"], *features["layers"], *map(features.get, ENCODING)]


def encoder_name(features: dict[str, Any]) -> str:
    encoder = Encoder(**features["encoder"])
    return "bert" if encoder == BERT else encoder.source


def feature_width(name: str, settings: Settings) -> int:
    if name != "glove":
        return _size(resolve_encoder(name, settings), "width", settings)
    return VectorFile.open(settings.glove_path).width if settings.glove_path else _GLOVE_WIDTH


def _size(encoder: Encoder, what: str, settings: Settings) -> int:
    if encoder == BERT:  # known, so that a dry run or a finished grid needs no network
        return _BERT[what]
    path = encoder_file(encoder, "config.json", settings)
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not JSON ({error}). Save the model again.") from None
    for key in _CONFIG_KEYS[what]:
        if isinstance(config, dict) and isinstance(config.get(key), int):
            return config[key]
    raise InputError(f"{path} gives no {what}. Name a text encoder in --features.")


def _layer_range(layers: str, name: str, depth: int) -> tuple[int, int]:
    if named := {"upper": (depth // 3 + 1, depth), "last": (depth, depth)}.get(layers):
        return named
    if match := re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", layers):
        first, last = int(match[1]), int(match[2] or match[1])
        if first <= last <= depth:
            return first, last
    raise InputError(
        f"encoder_layers cannot be {layers!r} for {name}. "
        f"Give upper, last, a layer from 0 to {depth}, or a range such as 1-{depth}."
    )
