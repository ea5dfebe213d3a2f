"""The rows of a table in CSV, TSV or JSON lines, with their line numbers."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from shared.datasets.text import MAX_FILE_BYTES
from shared.errors import InputError

COLUMNS = (
    *("text", "label", "id", "split"),
    *(role + part for role in ("subject", "object") for part in ("", "_start", "_type", "_id")),
)
_REQUIRED = {"text", "label"}
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50

Row = tuple[int, dict[str, str]]

csv.field_size_limit(MAX_FILE_BYTES)  # an overlong sentence gets a better message later


def read_rows(path: Path, text: str) -> Iterator[Row]:
    """Each row that is not blank, with the columns that recli knows, as strings."""
    if not text.strip():
        raise InputError(f"{path} is empty. It needs the columns text and label, and some rows.")
    if re.match(r"\s*\[\s*\{", text):
        raise InputError(f"{path} is one JSON list. Save it as JSON lines: one object on a line.")
    is_json = re.match(r"\s*\{", text) or path.suffix.lower() in (".jsonl", ".ndjson")
    return _json_rows(path, text) if is_json else _delimited_rows(path, text)


def _column_names(header: Iterable[str]) -> list[str]:
    return [re.sub(r"[\s_-]+", "_", name.strip().lower()) for name in header]


def _refuse_repeats(names: list[str], where: str) -> None:
    for name in COLUMNS:
        if names.count(name) > 1:
            raise InputError(f"{where}: there are two columns named {name}. Rename one.")


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            # Numbers stay as they were written: the label 1.10 is not the label 1.1.
            record = json.loads(line, parse_int=str, parse_float=str)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "nested too deeply")
            raise InputError(
                f"{where}: not JSON ({reason}). Put one complete object on each line."
            ) from error
        if not isinstance(record, dict):
            raise InputError(f'{where}: expected an object, as {{"text": …, "label": …}}.')
        names = _column_names(record)
        _refuse_repeats(names, where)
        row = {}
        for name, value in zip(names, record.values(), strict=True):
            if name not in COLUMNS or value is None:
                continue
            if isinstance(value, list | dict):
                raise InputError(f"{where}: {name} must be a string, not a list or an object.")
            row[name] = value if isinstance(value, str) else json.dumps(value)
            if re.search("[\0\ud800-\udfff]", row[name]):
                raise InputError(f"{where}: {name} has an escape that is not text. Remove it.")
        yield number, row


def _delimited_rows(path: Path, text: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline="").readlines()
    header_line, separator, names = _find_header(path, lines)
    _refuse_repeats(names, f"{path}, line {header_line}")
    for number, cells in _records(path, lines, header_line, separator):
        if not any(cell.strip() for cell in cells) or _column_names(cells) == names:
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"{path}, line {number}: {len(cells)} fields under a header of {len(names)}. "
                f"Put double quotes around a text that contains {separator!r}."
            )
        yield number, {n: cell for n, cell in zip(names, cells, strict=False) if n in COLUMNS}


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header is the first line that names the required columns, whatever stands above it."""
    for number, line in enumerate(islice(lines, _HEADER_WITHIN_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if set(names := _column_names(cells)) >= _REQUIRED:
                while not names[-1]:
                    names.pop()
                return number, separator, names
    first = next(line.strip() for line in lines if line.strip())
    raise InputError(
        f"{path} has no header with the columns text and label; it begins {first[:80]!r}. "
        "Add a header, or rename those two columns."
    )


def _records(
    path: Path, lines: list[str], skip: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    body = lines[skip:]
    # Spreadsheets quote a whole TSV field or leave it bare; scripts write quotes as plain text.
    bare_quotes = separator == "\t" and any(
        re.match(r'"([^"]|"")*+"(?!\s*$)', field) for line in body for field in line.split("\t")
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
            yield number, cells
            number = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: a quoted field is not closed properly ({error}). "
            'Put double quotes around the whole field, and write a quote inside it as "".'
        ) from error
