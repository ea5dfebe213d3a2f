"""The rows of a table in CSV, TSV or JSON, each with its place in the file."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from shared.datasets.columns import candidates, places_of
from shared.datasets.records import Reading, Row
from shared.datasets.text import MAX_FILE_BYTES
from shared.errors import InputError

HEADER_WITHIN_LINES = 50
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # for a table of one column, whose texts need no quotes

csv.field_size_limit(MAX_FILE_BYTES)  # an overlong sentence gets a better message later


def read_rows(path: Path, text: str, reading: Reading) -> Iterator[Row]:
    """Each row that is not blank."""
    if not text.strip():
        raise InputError(f"{path} is empty. It needs the columns text and label, and some rows.")
    if re.match(r"\s*(\{|\[\s*\{)", text) or path.suffix.lower() in (".jsonl", ".ndjson"):
        return _json_rows(path, text, reading)
    return _delimited_rows(path, text, reading)


def is_header(cells: list[str], reading: Reading) -> bool:
    """The header is the first row that names the required columns, whatever stands above it."""
    return candidates(cells, reading.columns).keys() >= {
        "text",
        "label" if reading.needs_labels else "text",
    }


def no_header(path: Path, first: str, reading: Reading) -> InputError:
    text, label = (reading.columns.get(name, name) for name in ("text", "label"))
    needed = f"columns {text} and {label}" if reading.needs_labels else f"column {text}"
    return InputError(
        f"{path} has no header with the {needed}; it begins {first[:80]!r}. "
        "Add a header, or name the columns, as in --column text=Satz."
    )


def rows_under(
    path: Path,
    header: tuple[str, list[str]],
    rows: Iterable[tuple[str, list[str]]],
    reading: Reading,
) -> Iterator[tuple[str, dict[str, str], list[str]]]:
    """Each row's place, its values for recli's columns, and its cells beyond the header."""
    where, names = header
    try:
        places = places_of(names, reading.columns)
    except InputError as error:
        raise InputError(f"{path}, {where}: {error}") from None
    width = max(at for at, name in enumerate(names, 1) if name.strip())
    repeat = [name.strip().lower() for name in names[:width]]
    for where, cells in rows:
        if (
            any(cell.strip() for cell in cells)
            and [c.strip().lower() for c in cells[:width]] != repeat
        ):
            values = {column: cells[at] for column, at in places.items() if at < len(cells)}
            yield where, values, cells[width:]


def _json_rows(path: Path, text: str, reading: Reading) -> Iterator[Row]:
    places = cache(lambda names: places_of(list(names), reading.columns))

    def values(record: object) -> dict[str, str]:
        if not isinstance(record, dict):
            raise InputError('expected an object, as {"text": …, "label": …}.')
        return _strings(
            {column: [*record.values()][at] for column, at in places((*record,)).items()}
        )

    if re.match(r"\s*\[", text):
        try:
            records = _loads(text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        yield from ((f"item {n}", partial(values, item)) for n, item in enumerate(records, 1))
        return
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield f"line {number}", partial(lambda line: values(_loads(line)), line)


def _loads(text: str) -> Any:
    try:  # Numbers stay as they were written: the label 1.10 is not the label 1.1.
        return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        line = f", line {error.lineno}" if "\n" in text.strip() and hasattr(error, "lineno") else ""
        reason = getattr(error, "msg", "nested too deeply")
        raise InputError(
            f"not JSON ({reason}{line}). Give one list, or one complete object on each line."
        ) from None


def _strings(record: Mapping[str, object]) -> dict[str, str]:
    row = {}
    for name, value in record.items():
        if isinstance(value, list | dict):
            if name in ("subject", "object"):  # details of entities that the text may mark
                continue
            raise InputError(f"{name} must be a string, not a list or an object.")
        if value is not None:
            row[name] = value if isinstance(value, str) else json.dumps(value)
            if re.search("[\0\ud800-\udfff]", row[name]):
                raise InputError(f"{name} has an escape that is not text. Remove it.")
    return row


def _delimited_rows(path: Path, text: str, reading: Reading) -> Iterator[Row]:
    lines = io.StringIO(text, newline="").readlines()
    number, separator, names = _find_header(path, lines, reading)

    def checked(values: dict[str, str], beyond: list[str]) -> dict[str, str]:
        if any(cell.strip() for cell in beyond):
            width = max(at for at, name in enumerate(names, 1) if name.strip())
            raise InputError(
                f"{width + len(beyond)} fields under a header of {width}. "
                f"Put double quotes around a text that contains {separator!r}."
            )
        return values

    records = _records(path, lines, number, separator)
    for where, values, beyond in rows_under(path, (f"line {number}", names), records, reading):
        yield where, partial(checked, values, beyond)


def _find_header(path: Path, lines: list[str], reading: Reading) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, HEADER_WITHIN_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if is_header(cells, reading):
                return number, separator if len(cells) > 1 else _NO_SEPARATOR, cells
    raise no_header(path, next(line.strip() for line in lines if line.strip()), reading)


def _records(
    path: Path, lines: list[str], skip: int, separator: str
) -> Iterator[tuple[str, list[str]]]:
    body = lines[skip:]
    # Spreadsheets quote a whole TSV field or leave it bare; scripts write quotes as plain text.
    bare_quotes = separator in ("\t", _NO_SEPARATOR) and any(
        re.match(r'"([^"]|"")*+"(?!\s*$)', field)
        for line in body
        for field in line.split(separator)
    )
    reader = csv.reader(
        (
            line.rstrip(" \r\n") + "\n" if line.rstrip(" \r\n").endswith('"') else line
            for line in body
        ),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if bare_quotes else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    number = skip + 1
    try:
        for cells in reader:
            yield f"line {number}", cells
            number = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: a quoted field is not closed properly ({error}). "
            'Put double quotes around the whole field, and write a quote inside it as "".'
        ) from error
