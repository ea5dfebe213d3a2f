"""JSON as datasets have it: a record on each line, or one list of them, read a piece at a time."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from recli.shared.datasets.records import MAX_ROWS, too_many_rows
from recli.shared.errors import InputError
from recli.shared.text import TextFile

# Numbers stay as they were written: the label 1.10 is not the label 1.1.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


class _Number(str):
    """As it was written."""


_MARKING = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None)
_SPACE = re.compile(r"\s*")
_LONGEST_ITEM, _LONGEST_NUMBER = 1 << 26, 100


def as_json(value: Any) -> str:
    """Of an item that was read with `marks_numbers`."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(k)}:{as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(as_json, value))}]"
    return (
        value if isinstance(value, _Number) and len(value) < _LONGEST_NUMBER else json.dumps(value)
    )


def json_items(
    file: TextFile, noun: str = "item", marks_numbers: bool = False
) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each record's place, and a function that gives it."""
    decoder = _MARKING if marks_numbers else _DECODER
    first = next(filter(None, map(str.strip, file.lines(80))), "")
    if first.startswith("[") or first == "{":
        for number, item in enumerate(_items(file, decoder), 1):
            yield f"{noun} {number}", partial(lambda item: item, item)
        return
    if file.line_count > MAX_ROWS:
        raise too_many_rows(file)
    for number, line in enumerate(file.lines(), 1):
        if not line.isspace():
            yield f"line {number}", partial(_line_item, line, decoder)


def _line_item(line: str, decoder: json.JSONDecoder) -> Any:
    try:
        return decoder.decode(line)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"not JSON ({_reason(error)}). Give one list, or one complete object on each line."
        ) from None


def _reason(error: Exception) -> str:
    return getattr(error, "msg", "nested too deeply")


def _items(file: TextFile, decoder: json.JSONDecoder) -> Iterator[Any]:
    """Of a list, or of indented objects that follow one another."""
    chunks, text, at, lines = file.chunks(), "", 0, 1

    def read_on() -> bool:
        """At least doubles what is left, so that a long item is not parsed over and over."""
        nonlocal text, at, lines
        lines, text, at = lines + text.count("\n", 0, at), text[at:], 0
        known = len(text)
        while len(text) <= min(2 * known, _LONGEST_ITEM) and (chunk := next(chunks, "")):
            text += chunk
        return len(text) > known

    def next_sign() -> str:
        nonlocal at
        while (at := _SPACE.match(text, at).end()) == len(text) and read_on():  # type: ignore[union-attr]
            pass
        return text[at : at + 1]

    def invalid(reason: str, position: int) -> InputError:
        line = lines + text.count("\n", 0, position)
        return InputError(
            f"{file} is not valid JSON: {reason}, on line {line}. Mend it, or save it again."
        )

    def next_item() -> Any:
        nonlocal at
        while True:
            try:
                item, at = decoder.raw_decode(text, at)
                return item
            except (ValueError, RecursionError) as error:
                before = at
                if not read_on():
                    position = getattr(error, "pos", before) - before
                    raise invalid(_reason(error), position) from None

    if next_sign() == "{":
        while next_sign():
            yield next_item()
        return
    while (sign := next_sign()) in ("[", ","):
        at += 1
        if next_sign() == "]" and sign == "[":
            break
        yield next_item()
        if next_sign() not in (",", "]"):
            raise invalid("expected a comma or the closing ]", at)
    at += 1
    if next_sign():
        raise invalid("there is more after the closing ]", at)


def parse_json(text: str | bytes, where: object) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InputError(
            f"{where} is not valid JSON: {error}. Mend it, or save it again."
        ) from None


def validated[Shape: BaseModel](shape: type[Shape], given: object) -> Shape:
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        if not problem["loc"]:
            raise InputError("expected an object with named fields. Mend it.") from None
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            raise InputError(f"the field {name} is missing. Add it.") from None
        given = repr(problem["input"])[:60]
        raise InputError(f"{name} cannot be {given}. {problem['msg']}.") from None
