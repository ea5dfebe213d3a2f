"""The one description of a grid, whether it comes from flags or from a TOML file."""

import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from recli.shared.datasets.annotated.passages import MOST_SENTENCES
from recli.shared.datasets.dataset import BUILT_IN
from recli.shared.datasets.formats.columns import chosen_columns
from recli.shared.datasets.markers import chosen_markers
from recli.shared.datasets.records import Reading
from recli.shared.errors import InputError, unknown
from recli.shared.names import KNOWLEDGE_FEATURES, PAPER_GRAPHS, PRESETS, canonical_graph
from recli.shared.registry import METRICS, MODELS
from recli.shared.specs.settings import Dimension, Setting, Value, settings_of
from recli.shared.text import chosen_encoding, read_text

_SECTIONS = ("set", "vary", "search")
READING_KEYS = (
    "columns",
    "markers",
    "encoding",
    "mentions",
    "skip_bad_rows",
    "window",
    "sample",
    "any_language",
)


def _names(canonical: Callable[[str], str]) -> BeforeValidator:
    """A list of names, or one string with commas, without repeats."""

    def parse(given: object) -> list[str]:
        items = given if isinstance(given, list) else str(given).split(",")
        if names := [canonical(name) for item in items if (name := str(item).strip())]:
            return list(dict.fromkeys(names))
        raise ValueError("expected one or more names")

    return BeforeValidator(parse)


def _one_of(kind: str, *known: str) -> Callable[[str], str]:
    def check(name: str) -> str:
        if name.lower() not in known:
            raise unknown(kind, name, known)
        return name.lower()

    return check


def _with_the_papers(graphs: list[str]) -> list[str]:
    return list(
        dict.fromkeys(g for own in graphs for g in (PAPER_GRAPHS if own == "paper" else [own]))
    )


def _feature(name: str) -> str:
    return name.lower() if name.lower() in ("bert", "glove") else name


def _setting(name: str, models: Sequence[str]) -> Setting:
    """As the first of the grid's own models that has it declares it, or else any other."""
    key = name.strip().lower().replace("-", "_").replace("optimizer", "optimiser")
    known: dict[str, Setting] = {}
    for model in chain(models, MODELS):
        if key in (known := known | settings_of(MODELS[model])):
            return known[key]
    raise unknown("setting", name, known)


def _section[T](check: Callable[[Setting, Any], T]) -> BeforeValidator:
    def parse(given: object, context: ValidationInfo) -> dict[str, T]:
        if not isinstance(given, dict):
            raise ValueError("expected a table of settings")
        found = [(_setting(k, context.data.get("models") or ()), v) for k, v in given.items()]
        return {own.name: check(own, value) for own, value in found}

    return BeforeValidator(parse)


class GridSpec(BaseModel):
    """`None` leaves a choice to the preset and the dataset."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    dataset: str = ""
    columns: Annotated[dict[str, str], BeforeValidator(chosen_columns)] = {}
    markers: Annotated[list[str] | None, BeforeValidator(chosen_markers)] = None
    encoding: Annotated[str | None, BeforeValidator(chosen_encoding)] = None
    mentions: Annotated[str, AfterValidator(_one_of("way to find mentions", "nearest"))] | None = (
        None
    )
    skip_bad_rows: bool = False
    window: Annotated[int, Field(ge=1, le=MOST_SENTENCES)] = 1
    sample: Annotated[int, Field(ge=1)] | None = None
    any_language: bool = False
    parser: str | None = None
    graphs: Annotated[
        list[str] | None, _names(canonical_graph), AfterValidator(_with_the_papers)
    ] = None
    features: Annotated[list[str] | None, _names(_feature)] = None
    models: Annotated[list[str] | None, _names(MODELS.checked)] = None
    kg: Annotated[list[str] | None, _names(_one_of("knowledge graph", *KNOWLEDGE_FEATURES))] = None
    kg_source: str | None = None
    trials: Annotated[int, Field(ge=0, le=10_000)] | None = None
    seeds: Annotated[int, Field(ge=1, le=1000)] = 3
    tagger_epochs: Annotated[int, Field(ge=0, le=10_000)] | None = None
    folds: Annotated[int, Field(ge=2, le=50)] | None = None
    split_seed: Annotated[int, Field(ge=0)] = 0
    preset: Annotated[str, AfterValidator(_one_of("preset", *PRESETS))] | None = None
    srl: Annotated[str, AfterValidator(_one_of("labeller", "builtin", "allennlp"))] = "builtin"
    srl_archive: str | None = None
    metric: Annotated[str, AfterValidator(METRICS.checked)] | None = None
    negative_label: str | None = None
    name: Annotated[str, Field(pattern=r"^\w[\w .+-]{0,99}$")] | None = None
    set: Annotated[dict[str, Value], _section(Setting.checked)] = {}
    vary: Annotated[dict[str, list[Value]], _section(Setting.choices)] = {}
    search: Annotated[dict[str, Dimension], _section(Setting.dimension)] = {}

    @property
    def reading(self) -> Reading:
        of_tables = self.columns, self.markers, self.encoding, self.mentions, self.skip_bad_rows
        return Reading(*of_tables, window=self.window, negative_label=self.negative_label)

    @model_validator(mode="after")
    def _each_setting_has_one_role(self) -> GridSpec:
        keys = [key for section in _SECTIONS for key in getattr(self, section)]
        for key in keys:
            if keys.count(key) > 1:
                roles = " and ".join(name for name in _SECTIONS if key in getattr(self, name))
                raise InputError(f"{key} is given under both {roles}. Keep one.")
        return self


def reading_spec(keys: dict[str, Any]) -> GridSpec:
    """For a call that reads examples and trains nothing."""
    if strange := keys.keys() - {*READING_KEYS}:
        raise unknown("key", min(strange), READING_KEYS)
    return build_spec(keys | {"dataset": "unnamed"})


def grid_name(name: str) -> str:
    return str(_validate({"name": name}).name)


def build_spec(flags: dict[str, Any], config: Path | None = None) -> GridSpec:
    """Flags override the file. A setting that a flag names leaves all of the file's sections."""
    spec = _validate(_plain({key: value for key, value in flags.items() if value is not None}))
    if config is not None:
        merged = _read_config(config).model_dump(exclude_unset=True)
        merged |= spec.model_dump(exclude_unset=True, exclude=set(_SECTIONS))
        for section in _SECTIONS:
            kept = merged.get(section, {}).items()
            merged[section] = {k: v for k, v in kept if k not in spec.set | spec.vary}
            merged[section] |= getattr(spec, section)
        spec = _validate(merged)
    if not spec.dataset:
        raise InputError(f"Give --dataset: {', '.join(BUILT_IN)}, or the path of your own table.")
    return spec


def _plain(value: Any) -> Any:
    """A caller's value, as a config file would have it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(own) for key, own in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    if isinstance(value, os.PathLike):
        return str(Path(value).expanduser().absolute())
    return value.tolist() if hasattr(value, "tolist") else value


def _read_config(path: Path) -> GridSpec:
    text = read_text(path, remedy="TOML is always UTF-8, so save it as that.")
    try:
        given = {key.replace("-", "_"): value for key, value in tomllib.loads(text).items()}
        spec = _validate(given)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    def beside_file(name: str, built_in: Any) -> str:
        local = path.parent / name
        return str(local.absolute()) if name and name not in built_in and local.exists() else name

    located: dict[str, Any] = {"dataset": beside_file(spec.dataset, BUILT_IN)}
    for key in ("srl_archive", "kg_source", "parser"):
        if name := getattr(spec, key):
            located[key] = beside_file(name, ())
    if spec.features:
        located["features"] = [beside_file(name, ("bert", "glove")) for name in spec.features]
    return spec.model_copy(update=located)


def _validate(given: dict[str, Any]) -> GridSpec:
    given = dict(given)
    if strange := given.keys() - {*GridSpec.model_fields, "epochs"}:
        raise unknown("key", min(strange), [*GridSpec.model_fields, "epochs"])
    if "epochs" in given and isinstance(fixed := given.get("set", {}), dict):
        given["set"] = {**fixed, "epochs": given.pop("epochs")}
    try:
        return GridSpec.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        key, reason = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ")
        if key == "name":
            reason = "Use up to 100 letters, digits, spaces and . + - _"
        raise InputError(f"{key} cannot be {given.get(key)!r}. {reason}.") from None
