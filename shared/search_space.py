"""The settings that a grid can fix, vary or search, and their valid values."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from shared.catalog import LAYERS
from shared.errors import InputError, unknown

Value = bool | int | float | str


class Range(BaseModel):
    """A number to search for between two bounds, both included."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    low: int | float
    high: int | float
    log: bool = False


Dimension = list[Value] | Range


def _known_layer(name: str) -> str:
    if name not in LAYERS:
        raise unknown("layer", name, LAYERS)
    return name


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


_Word = BeforeValidator(lambda value: str(value).strip().lower())
_Number = BeforeValidator(_not_a_switch)
_Share = Annotated[float, Field(ge=0, lt=1), _Number]
_Switch = Annotated[bool, _Word]

_TYPES: dict[str, Any] = {
    "layer": Annotated[str, _Word, AfterValidator(_known_layer)],
    "hidden": Annotated[int, Field(ge=1, le=4096), _Number],
    "lr": Annotated[float, Field(gt=0, le=10), _Number],
    "batch_size": Annotated[int, Field(ge=1, le=65_536), _Number],
    "dropout": _Share,
    "schedule": Annotated[Literal["linear", "constant"], _Word],
    "weight_decay": Annotated[float, Field(ge=0, le=10), _Number],
    "label_smoothing": _Share,
    "class_weights": Annotated[Literal["none", "sqrt", "balanced"], _Word],
    "reverse_edges": _Switch,
    "self_loops": _Switch,
    "edge_labels": _Switch,
    "epochs": Annotated[int, Field(ge=1, le=10_000), _Number],
    "encoder_layers": Annotated[str, _Word],
    "optimiser": Annotated[Literal["adamw", "sgd"], _Word],
    "prune": Annotated[Annotated[int, Field(ge=0, le=10_000)] | Literal["none"], _Word],
    "kg_hops": Annotated[int, Field(ge=2, le=4), _Number],
    "kg_walks": Annotated[int, Field(ge=1, le=10_000), _Number],
    "kg_depth": Annotated[int, Field(ge=1, le=16), _Number],
    "layers": Annotated[int, Field(ge=1, le=32), _Number],
    "bilstm": _Switch,
    "tag_width": Annotated[int, Field(ge=0, le=1024), _Number],
    "mask_entities": _Switch,
    "pooling_l2": Annotated[float, Field(ge=0, le=10), _Number],
}
_ADAPTERS = {key: TypeAdapter(kind) for key, kind in _TYPES.items()}

# The trials of one study must share their features, their graph, their rungs and a range of rates.
_NOT_SEARCHABLE = (
    *("epochs", "encoder_layers", "prune", "mask_entities", "optimiser"),
    *("kg_hops", "kg_walks", "kg_depth"),
)


def setting_key(name: str) -> str:
    key = name.strip().lower().replace("-", "_").replace("optimizer", "optimiser")
    if key not in _TYPES:
        raise unknown("setting", name, _TYPES)
    return key


def setting_value(key: str, value: object) -> Value:
    try:
        return _ADAPTERS[key].validate_python(value)
    except ValidationError as error:
        raise InputError(f"{key} cannot be {value!r}. {error.errors()[0]['msg']}.") from None


def setting_values(key: str, values: object) -> list[Value]:
    if not isinstance(values, list) or not values:
        raise InputError(f"{key} needs a list of one or more values, not {values!r}.")
    return list(dict.fromkeys(setting_value(key, value) for value in values))


def dimension(key: str, given: object) -> Dimension:
    if key in _NOT_SEARCHABLE:
        raise InputError(f"{key} cannot be searched. Compare its values with --vary {key}=A,B.")
    if not isinstance(given, dict | Range):
        return setting_values(key, given)
    remedy = "Write it as { low = 1e-4, high = 1e-2, log = true }, or as a list of choices."
    try:
        bounds = Range.model_validate(given)
    except ValidationError:
        raise InputError(f"The search range of {key} cannot be read. {remedy}") from None
    low, high = setting_value(key, bounds.low), setting_value(key, bounds.high)
    if isinstance(low, bool | str) or isinstance(high, bool | str):
        raise InputError(f"{key} is not a number. Give a list of its choices.")
    if low >= high or (bounds.log and low <= 0):
        raise InputError(f"The range of {key} needs low < high, and 0 < low with log. {remedy}")
    return Range(low=low, high=high, log=bounds.log)
