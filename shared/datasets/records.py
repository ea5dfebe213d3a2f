"""What a reader of any layout gives for each example, and the JSON that several are written in."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from shared.datasets.example import Sentence
from shared.errors import InputError

Shape = TypeVar("Shape", bound=BaseModel)


class Record(NamedTuple):
    sentence: Sentence
    label: str
    id: str = ""
    split: str = ""
    entities: tuple[str, str] = ("", "")


# Where a record stands in its file, and a function that reads it or says what is wrong with it.
Entry = tuple[str, Callable[[], Record]]
Row = tuple[str, Callable[[], dict[str, str]]]  # likewise, for a table's values by column


@dataclass(frozen=True)
class Reading:
    """What recli cannot tell from a file itself."""

    columns: Mapping[str, str] = field(default_factory=dict)  # the file's name for ours
    markers: Sequence[str] | None = None
    needs_labels: bool = True


USUAL_READING = Reading()


def parse_json(text: str | bytes, where: object) -> Any:
    try:
        if re.search(rb"(?<!\\)\\u0000", text.encode() if isinstance(text, str) else text):
            raise ValueError("it has the escape \\u0000, which is not text")
        return from_json(text)
    except ValueError as error:
        raise InputError(
            f"{where} is not valid JSON: {error}. Mend it, or save it again."
        ) from None


def validated(shape: type[Shape], given: object) -> Shape:
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        if not problem["loc"]:
            raise InputError("expected an object with named fields.") from None
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            raise InputError(f"the field {name} is missing. Add it.") from None
        given = repr(problem["input"])[:60]
        raise InputError(f"{name} cannot be {given}. {problem['msg']}.") from None
