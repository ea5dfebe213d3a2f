"""An exported model's `model.json`, which may come from anyone and is checked before use."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from shared.catalog import GRAPHS, LAYERS, MODELS
from shared.downloads.parsers import PUBLISHED_NAME
from shared.errors import InputError
from shared.metrics import METRICS
from shared.store.arrays import read_artifact

FORMAT = 2
MANIFEST, WEIGHTS_FILE = "model.json", "weights.safetensors"

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


class _Source(BaseModel, strict=True):
    source: str
    revision: Annotated[str, Field(pattern=r"^\w[\w.]*$")]


class _Parser(_Source, extra="forbid"):
    language: str


class _Encoded(BaseModel, strict=True):
    encoder: _Source
    layers: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=2, max_length=2)]
    masked: bool
    pieces: Literal["sentence", "words"]
    scale: Literal["bounded", "none"]


class _LookedUp(BaseModel, strict=True, extra="forbid"):
    vectors: str | None


class _Labelled(BaseModel, strict=True, extra="forbid"):
    method: Literal["parser", "import"]
    file: str
    features: _Encoded | None


class _AllenNLP(BaseModel, strict=True, extra="forbid"):
    method: Literal["allennlp"]
    archive: str | None
    digest: str | None


class _Knowledge(BaseModel, strict=True):
    wordnet: bool
    hops: Annotated[int, Field(ge=0, le=4)]


class _Manifest(BaseModel, strict=True):
    model: str
    params: dict[str, Any]
    labels: list[str]
    edge_types: list[str]
    tags: list[list[str]]
    metric: str
    negative_label: str | None
    graph: str
    prune: int | None
    entities: Literal["distinct", "head"]
    any_language: bool
    parser: _Parser
    features: _Encoded | _LookedUp
    semantic: dict[str, _Labelled | _AllenNLP]
    knowledge: _Knowledge | None


def damaged(folder: Path, problem: str) -> InputError:
    return InputError(f"The model in {folder} is damaged: {problem}. Export or copy it again.")


def read_manifest(folder: Path) -> dict[str, Any]:
    """In today's format, whichever it was written in."""
    try:
        written = json.loads((folder / MANIFEST).read_bytes())
        is_newer = written["format"] > FORMAT
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise InputError(
            f"{folder} has no readable {MANIFEST}. Name a folder that `recli export` wrote."
        ) from None
    if is_newer:
        raise InputError(
            f"{folder} was exported by recli {written.get('recli')}. Install that one."
        )
    manifest = _from_format_1(written) if written["format"] == 1 else written
    try:
        checked = _Manifest.model_validate(manifest)
    except ValidationError as error:
        field = error.errors()[0]["loc"][0]
        raise damaged(folder, f"{field} in {MANIFEST} is missing or wrong") from None
    _check_files(folder, checked)
    copy = read_artifact(folder / WEIGHTS_FILE).meta
    for key in copy if isinstance(copy, dict) else ["format"]:
        if not isinstance(copy, dict) or written.get(key) != copy[key]:
            raise damaged(folder, f"{key} in {MANIFEST} disagrees with {WEIGHTS_FILE}")
    names = [(checked.model, [*MODELS]), (checked.metric, [*METRICS])]
    names += [(part, [*GRAPHS, *checked.semantic]) for part in checked.graph.split("+")]
    for name, known in [*names, (checked.params.get("layer", "gcn"), [*LAYERS])]:
        if name not in known:
            raise InputError(
                f"The model in {folder} needs {name!r}, which this recli lacks. Run it with the "
                "recli that exported it."
            )
    return manifest


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """With the only settings that there were then."""

    def completed(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        encoded = (
            {"pieces": "words", "scale": "none"} if "layers" in part and "encoder" in part else {}
        )
        return {key: completed(value) for key, value in part.items()} | encoded

    return completed(manifest) | {"entities": "head", "any_language": True}


def _check_files(folder: Path, manifest: _Manifest) -> None:
    """A model reads only its own folder and published models."""
    root = folder.resolve()
    for name in _own_files(folder, manifest):
        if "\0" in name or not (root / name).resolve().is_relative_to(root) or name[:1] == "/":
            raise damaged(folder, f"{MANIFEST} names {name!r}, which is outside the folder")
        if not (root / name).exists():
            raise damaged(folder, f"it lacks {name}")
    for path in root.rglob("*"):
        if path.is_symlink() and not path.resolve().is_relative_to(root):
            raise InputError(
                f"{path} is a link out of the model's folder. Put the file itself in its place."
            )


def _own_files(folder: Path, manifest: _Manifest) -> Iterator[str]:
    parts = [manifest.features, *manifest.semantic.values()]
    parts += [part.features for part in parts if isinstance(part, _Labelled) and part.features]
    sources = [(part.encoder, _HUB_NAME) for part in parts if isinstance(part, _Encoded)]
    for model, published in [(manifest.parser, PUBLISHED_NAME), *sources]:
        if model.source.startswith("./"):
            yield model.source
        elif not published.fullmatch(model.source):
            raise damaged(
                folder, f"{model.source!r} is neither in the folder nor a published model"
            )
    for part in parts:
        names = (getattr(part, field, None) for field in ("vectors", "file", "archive"))
        yield from filter(None, names)
