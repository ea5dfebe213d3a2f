"""Which layers of which encoder give a token its vector, and how wide that is."""

import json
import re
from typing import Any, NamedTuple

from recli.shared.downloads.encoders import BERT, Encoder, encoder_file, resolve_encoder
from recli.shared.errors import InputError
from recli.shared.site import Site
from recli.shared.specs.pipeline import Encoding, Lookup
from recli.shared.store.artifacts import artifact_name
from recli.shared.word_vectors import VectorFile

# How new vectors are made. A job and an export record it, so that theirs stay as they were.
ENCODING: dict[str, Any] = {"pieces": "sentence", "scale": "bounded"}

_GLOVE_WIDTH = 100
_BERT = {"number of layers": 12, "width": 768, "vocabulary": 30_522}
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
    "vocabulary": ("vocab_size",),
}


def choose_encoding(name: str, layers: str, site: Site, masked: bool = False) -> Encoding:
    encoder = resolve_encoder(name, site)
    chosen = _layer_range(layers, name, _size(encoder, "number of layers", site))
    return Encoding(encoder=encoder, layers=chosen, masked=masked, **ENCODING)


def choose_word_vectors(site: Site) -> Lookup:
    if (path := site.glove_path) is None:
        return Lookup(vectors=None)
    if not path.is_file():
        raise InputError(
            f"RECLI_GLOVE_PATH is {path}, which is not a file. "
            "Correct it, or unset it to have GloVe downloaded."
        )
    packed = path.suffix.lower() if path.suffix.lower() in (".gz", ".bz2") else ".txt"
    return Lookup(vectors=artifact_name("vectors", path, packed))


def feature_width(name: str, site: Site) -> int:
    if name != "glove":
        return _size(resolve_encoder(name, site), "width", site)
    return VectorFile.open(site.glove_path).width if site.glove_path else _GLOVE_WIDTH


class EncoderShape(NamedTuple):
    layers: int
    width: int
    pieces: int

    @property
    def megabytes(self) -> float:
        """Of its weights in float32."""
        return 4e-6 * self.width * (12 * self.layers * self.width + self.pieces)


def encoder_shape(encoder: Encoder, site: Site) -> EncoderShape:
    """For estimates. An encoder whose configuration has other names for these counts as BERT."""
    try:
        return EncoderShape(*(_size(encoder, what, site) for what in _BERT))
    except InputError:
        return EncoderShape(*_BERT.values())


def encoder_config(encoder: Encoder, site: Site) -> dict[str, Any]:
    if encoder == BERT:  # known, so that a dry run or a finished grid needs no network
        return {"model_type": "bert"} | {_CONFIG_KEYS[what][0]: n for what, n in _BERT.items()}
    path = encoder_file(encoder, "config.json", site)
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not JSON ({error}). Save the model again.") from None
    return config if isinstance(config, dict) else {}


def _size(encoder: Encoder, what: str, site: Site) -> int:
    config = encoder_config(encoder, site)
    for key in _CONFIG_KEYS[what]:
        if isinstance(config.get(key), int):
            return config[key]
    path = encoder_file(encoder, "config.json", site)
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
