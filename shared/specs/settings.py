"""How a model declares a setting, and how a user's value for it is checked."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Annotated, Any, get_type_hints

from recli.shared.errors import InputError, unknown

_types_of: Callable[[type], dict[str, Any]] = cache(get_type_hints)

Value = bool | int | float | str
Params = dict[str, Value]  # settings by name, as a run stores them


@dataclass(frozen=True)
class Range:
    """A number to search for between two bounds, both included."""

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    low: int | float
    high: int | float
    log: bool = False


Dimension = list[Value] | Range


@dataclass(frozen=True)
class Setting:
    name: str
    type: Any
    default: Value
    help: str = ""
    limits: Mapping[str, float] = field(default_factory=dict)  # as pydantic's ge, gt, le and lt
    among: Collection[str] | None = None
    search: Dimension | None = None  # what a search tries unless it is told otherwise
    searchable: bool = True  # a study's trials share their inputs, rungs and range of rates
    only_with: str = ""  # encoder, kg or wikidata

    def checked(self, value: object) -> Value:
        from pydantic import Field, TypeAdapter, ValidationError  # training runs without it

        is_number = self.type in (int, float)
        given = value if is_number else str(value).strip().lower()
        if self.among is not None and given not in self.among:
            raise unknown(self.name, value, self.among)
        if is_number and isinstance(value, bool):
            raise InputError(f"{self.name} cannot be {value!r}. Give a number.")
        try:
            found, limits = (
                TypeAdapter(self.type).validate_python(given),
                dict[str, Any](self.limits),
            )
            if limits and not isinstance(found, str):
                TypeAdapter(Annotated[float, Field(**limits)]).validate_python(found)
            return found
        except ValidationError as error:
            reason = error.errors()[0]["msg"]
            raise InputError(f"{self.name} cannot be {value!r}. {reason}.") from None

    def choices(self, values: object) -> list[Value]:
        if not isinstance(values, list) or not values:
            raise InputError(f"{self.name} needs a list of one or more values, not {values!r}.")
        return list(dict.fromkeys(map(self.checked, values)))

    def dimension(self, given: object) -> Dimension:
        from pydantic import TypeAdapter, ValidationError

        key = self.name
        if not self.searchable:
            raise InputError(f"{key} cannot be searched. Compare its values with --vary {key}=A,B.")
        if not isinstance(given, dict | Range):
            return self.choices(given)
        remedy = "Write it as { low = 1e-4, high = 1e-2, log = true }, or as a list of choices."
        try:
            bounds = TypeAdapter(Range).validate_python(given)
        except ValidationError:
            raise InputError(f"The search range of {key} cannot be read. {remedy}") from None
        low, high = self.checked(bounds.low), self.checked(bounds.high)
        if isinstance(low, bool | str) or isinstance(high, bool | str):
            raise InputError(f"{key} is not a number. Give a list of its choices.")
        if low >= high or (bounds.log and low <= 0):
            raise InputError(f"The range of {key} needs low < high, and 0 < low with log. {remedy}")
        return Range(low, high, bounds.log)


def setting(default: Value, help: str = "", **parts: Any) -> Any:
    """A field of a model's config. `parts` are those of `Setting`, and `ge`, `gt`, `le` or `lt`.

    A field that a subclass declares again keeps the parts that it does not give.
    """
    limits = {name: parts.pop(name) for name in ("ge", "gt", "le", "lt") if name in parts}
    given = {name: part for name, part in (("help", help), ("limits", limits)) if part}
    return field(default=default, metadata=parts | given)


def settings_of(config: type) -> dict[str, Setting]:
    parts: dict[str, dict[str, Any]] = {}
    for base in filter(is_dataclass, reversed(config.__mro__)):
        for own in fields(base):
            parts.setdefault(own.name, {}).update(own.metadata, default=own.default)
    types = _types_of(config)
    used = filter(getattr(config, "uses", None), parts)
    return {name: Setting(name, types[name], **parts[name]) for name in used}
