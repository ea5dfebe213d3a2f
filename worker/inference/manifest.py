"""An exported model's `model.json`, which may come from anyone and is checked before use."""

import json
import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from recli.shared.arrays import read_artifact
from recli.shared.datasets.annotated.passages import MOST_SENTENCES
from recli.shared.downloads.encoders import Encoder
from recli.shared.downloads.parsers import PUBLISHED_NAME, Parser
from recli.shared.errors import InputError
from recli.shared.registry import GRAPHS, LAYERS, METRICS, MODELS
from recli.shared.specs.pipeline import Features, PipelineSpec, Spec
from recli.shared.specs.tagger import TaggerShape

log = logging.getLogger("recli")

FORMAT = 4
TAGGER_FILE = "tagger.safetensors"
MANIFEST, WEIGHTS_FILE = "model.json", "weights.safetensors"

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_Positive = Annotated[float, Field(gt=0, lt=1e6)]


class Members(Spec):
    """An ensemble's. Each member is a model in a folder of its own."""

    format: int
    recli: str
    weights: Annotated[list[_Positive], Field(min_length=1, max_length=100)]


class TaggerSpec(Spec):
    params: dict[str, Any]
    shape: TaggerShape


class Manifest(PipelineSpec):
    format: int
    recli: str
    model: str
    params: dict[str, Any]
    labels: list[str]
    edge_types: list[str]
    tags: list[list[str]]
    metric: str
    negative_label: str | None
    any_language: bool
    features: Features
    temperature: _Positive | None = None  # None for a model that is not calibrated
    plugins: list[str] = Field(default=[])  # as they were when it was trained
    joined_types: list[tuple[str, str]] | None = None  # of the relations in train, if it has types
    skips_types: bool = False  # `predict` leaves out the other pairs too, as its scores did
    window: Annotated[int, Field(ge=1, le=MOST_SENTENCES)] = 1
    tagger: TaggerSpec | None = None


def damaged(folder: Path, problem: str) -> InputError:
    return InputError(f"The model in {folder} is damaged: {problem}. Export or copy it again.")


def member_folder(folder: Path, number: int) -> Path:
    return folder / f"member-{number + 1}"


def read_members(folder: Path) -> dict[Path, float]:
    """Each model's folder and weight. A single model is its own only member."""
    written = _written(folder)
    for path in (root := folder.resolve()).rglob("*"):
        if path.is_symlink() and not path.resolve().is_relative_to(root):
            raise InputError(
                f"{path} is a link out of the model's folder. Put the file itself in its place."
            )
    if "weights" not in written:
        return {folder: 1.0}
    weights = _validated(Members, written, folder).weights
    return {member_folder(folder, number): weight for number, weight in enumerate(weights)}


def _written(folder: Path) -> dict[str, Any]:
    try:
        written = json.loads((folder / MANIFEST).read_bytes())
        is_newer = written["format"] > FORMAT
    except OSError, ValueError, KeyError, TypeError, RecursionError:
        raise InputError(
            f"{folder} has no readable {MANIFEST}. Name a folder that `recli export` wrote."
        ) from None
    if is_newer:
        raise InputError(
            f"{folder} was exported by recli {written.get('recli')}. Install that one."
        )
    return written


def _validated[S: Spec](kind: type[S], written: dict[str, Any], folder: Path) -> S:
    try:
        return kind.model_validate_json(json.dumps(written), strict=True)
    except ValidationError as error:
        field = next(iter(error.errors()[0]["loc"]), "some text")
        raise damaged(folder, f"{field} in {MANIFEST} is missing or wrong") from None


def read_manifest(folder: Path) -> Manifest:
    """In today's format, whichever it was written in, and with its own files' whole paths."""
    written = _written(folder)
    current = _from_format_1(written) if written["format"] == 1 else written
    manifest = _validated(Manifest, current, folder)
    manifest = manifest.with_places(lambda _, part: _located(folder, part))
    copy = read_artifact(folder / WEIGHTS_FILE).meta
    for key in copy if isinstance(copy, dict) else ["format"]:
        if not isinstance(copy, dict) or written.get(key) != copy[key]:
            raise damaged(folder, f"{key} in {MANIFEST} disagrees with {WEIGHTS_FILE}")
    names = [(manifest.model, MODELS), *[(manifest.metric, METRICS)] * (not manifest.plugins)]
    names += [(part, GRAPHS) for part in manifest.graph.split("+") if part not in manifest.semantic]
    for name, known in [*names, (str(manifest.params.get("layer", "gcn")), LAYERS)]:
        if name not in known:
            remedy = "Run it with the recli that exported it."
            if manifest.plugins:
                remedy = (
                    f"Install the plug-ins that it was trained with: {', '.join(manifest.plugins)}."
                )
            raise InputError(
                f"The model in {folder} needs {name!r}, which this recli lacks. {remedy}"
            )
        for changed in known.owners(name) - {*manifest.plugins}:
            trained = ", ".join(manifest.plugins)
            log.warning(
                "%s comes from %s, and the model was trained with %s.", name, changed, trained
            )
    return manifest


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """With the only settings that there were then."""

    def completed(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        encoded = {"pieces": "words", "scale": "none"} if {"layers", "encoder"} <= {*part} else {}
        return {key: completed(value) for key, value in part.items()} | encoded

    return completed(manifest) | {"entities": "head", "any_language": True}


def _located(folder: Path, part: Any) -> Any:
    """A model reads only its own folder and published models."""

    def own(name: str) -> str:
        root = folder.resolve()
        if "\0" in name or not (root / name).resolve().is_relative_to(root) or name[:1] == "/":
            raise damaged(folder, f"{MANIFEST} names {name!r}, which is outside the folder")
        if not (root / name).exists():
            raise damaged(folder, f"it lacks {name}")
        return str(root / name)

    if not isinstance(part, Parser | Encoder):
        files = {key: getattr(part, key, None) for key in ("vectors", "file", "archive")}
        return part.changed(**{key: own(name) for key, name in files.items() if name})
    if not re.fullmatch(r"\w[\w.]*", part.revision):
        raise damaged(folder, f"a revision in {MANIFEST} is wrong")
    if part.source.startswith("./"):
        return replace(part, source=own(part.source))
    if not (PUBLISHED_NAME if isinstance(part, Parser) else _HUB_NAME).fullmatch(part.source):
        raise damaged(folder, f"{part.source!r} is neither in the folder nor a published model")
    return part
