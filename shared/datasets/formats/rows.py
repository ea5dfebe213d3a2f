"""The rows of a table in CSV, TSV or JSON, each with its place in the file."""

import csv
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from recli.shared.datasets.formats.columns import OTHERS, carried, places_of
from recli.shared.datasets.formats.headers import (
    HEADER_WITHIN_ROWS,
    Cells,
    Header,
    by_position,
    find_header,
    no_header,
    usual_width,
)
from recli.shared.datasets.formats.json_input import as_json, json_items
from recli.shared.datasets.markers import markers_in
from recli.shared.datasets.records import MAX_ROWS, Reading, Row, fails, too_many_rows
from recli.shared.errors import InputError
from recli.shared.registry import READERS, Reader
from recli.shared.text import TextFile

SEPARATORS = "\t,;|"
_NO_SEPARATOR = "\x1f"  # for a table of one column, whose texts need no quotes
_BARE_QUOTE = r'(?:^|{0})"(?:[^"{0}]|"")*+"(?![ \r\n]*(?:{0}|$))'

_LONGEST_FIELD = 1 << 24  # an overlong sentence gets a better message later


def is_json(file: TextFile, head: str) -> bool:
    return bool(re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', head)) or file.path.suffix.lower() in (
        ".jsonl",
        ".ndjson",
    )


def reader_of(head: str) -> Reader | None:
    """For a file that is no table, by how it begins."""
    return next((reader for reader in READERS.values() if re.match(reader.begins, head)), None)


def read_rows(
    file: TextFile, head: str, reading: Reading, keeps_spaces: bool = False
) -> Iterator[Row]:
    """Each row that is not blank. `head` is how the file begins."""
    if not head.strip():
        raise InputError(f"{file} is empty. It needs the columns text and label, and some rows.")
    if is_json(file, head):
        return _json_rows(file, reading)
    return _delimited_rows(file, reading, keeps_spaces)


def _json_rows(file: TextFile, reading: Reading) -> Iterator[Row]:
    places = lru_cache(lambda names: places_of(names, reading.columns))
    others = lru_cache(lambda names: carried(names, places(names)))

    def values(item: Callable[[], Any]) -> dict[str, str]:
        if not isinstance(record := item(), dict):
            raise InputError('expected an object. Write it as {"text": …, "label": …}.')
        cells = [*record.values()]
        row = _strings({column: cells[at] for column, at in places((*record,)).items()})
        if not reading.needs_labels:
            try:
                row[OTHERS] = as_json({name: cells[at] for name, at in others((*record,)).items()})
            except RecursionError:
                raise InputError("a field is nested too deeply. Remove it.") from None
        return row

    items = json_items(file, marks_numbers=not reading.needs_labels)
    return ((where, partial(values, item)) for where, item in items)


def _strings(record: Mapping[str, object]) -> dict[str, str]:
    row = {}
    for name, value in record.items():
        if isinstance(value, list | dict) and name != "tokenised":
            if name in ("text", "label", "id", "split") or name.endswith(("_start", "_id")):
                raise InputError(f"{name} must be a string, not a list or an object. Mend it.")
        elif value is not None:  # other lists hold details that recli does not need
            row[name] = str(value) if isinstance(value, str) else json.dumps(value)
    return row


def _next_row(reader: Iterator[list[str]]) -> list[str]:
    usual = csv.field_size_limit(_LONGEST_FIELD)  # the limit is the whole process's
    try:
        return next(reader)
    finally:
        csv.field_size_limit(usual)


def top_rows(file: TextFile) -> dict[str, list[Cells]]:
    """The first lines, as each separator would cut them."""
    lines = list(islice(file.lines(1 << 20), HEADER_WITHIN_ROWS))
    return {
        separator: [
            (f"line {n}", _next_row(csv.reader([line], delimiter=separator, skipinitialspace=True)))
            for n, line in enumerate(lines, 1)
        ]
        for separator in SEPARATORS
    }


def _delimited_rows(file: TextFile, reading: Reading, keeps_spaces: bool) -> Iterator[Row]:
    if file.line_count > MAX_ROWS:
        raise too_many_rows(file)
    separator, header = _layout(file, reading)
    # Offsets count a text's leading spaces, so those stay unless they follow every separator.
    has_offsets = keeps_spaces or any(column.endswith("_start") for column in header.places)
    top = "".join(islice(file.lines(), max(header.skip - 1, 0), max(header.skip, 1)))
    skips_spaces = not has_offsets or top.count(f"{separator} ") >= max(header.width - 1, 1)
    for where, cells in delimited_records(file, separator, header.skip, skips_spaces):
        if isinstance(cells, InputError):
            yield where, fails(cells)
        elif header.is_example(cells):
            yield where, partial(header.values, cells, separator)


def _layout(file: TextFile, reading: Reading) -> tuple[str, Header]:
    tops = top_rows(file)
    named = {s: header for s, top in tops.items() if (header := find_header(file, top, reading))}
    if named:
        separator = min(named, key=lambda s: (named[s].skip, -len(named[s].names)))
        return separator if len(named[separator].names) > 1 else _NO_SEPARATOR, named[separator]

    def evenness(separator: str) -> int:
        width = usual_width(tops[separator])
        return (width > 1) * sum(len(cells) == width for _, cells in tops[separator])

    top = tops[separator := max(SEPARATORS, key=evenness)]
    lines = [line.strip() for line in islice(file.lines(), HEADER_WITHIN_ROWS) if line.strip()]
    if not (reading.needs_labels or reading.columns) and _are_sentences(lines, reading):
        return _NO_SEPARATOR, Header(0, {"text": 0}, [], 1)
    if header := by_position(file, top, reading):
        return separator if header.width > 1 else _NO_SEPARATOR, header
    raise no_header(file, top, reading)


def _are_sentences(lines: list[str], reading: Reading) -> bool:
    """Marked, and without a cell before or after them."""
    with_cells = [line for line in lines if re.search(r'\t|^[^\s<]*[,;|]\S|[,;|][^\s"]+$', line)]
    return bool(markers_in(lines[0], reading.markers)) and 2 * len(with_cells) <= len(lines) - 1


def delimited_records(
    file: TextFile, separator: str, skip: int, skips_spaces: bool = True
) -> Iterator[tuple[str, list[str] | InputError]]:
    """A line whose quotes do not close is a bad row, and reading goes on with the next."""
    # Spreadsheets quote a whole TSV field or leave it bare; scripts write quotes as plain text.
    bare = re.compile(_BARE_QUOTE.format(separator)).search
    has_bare_quotes = separator in ("\t", _NO_SEPARATOR) and any(
        bare(line) for line in islice(file.lines(), skip, None) if '"' in line
    )
    feed = _Feed(islice(file.lines(), skip, None))
    reader = csv.reader(
        feed,
        delimiter=separator,
        quoting=csv.QUOTE_NONE if has_bare_quotes else csv.QUOTE_MINIMAL,
        skipinitialspace=skips_spaces,
        strict=True,
    )
    number = skip + 1
    while True:
        try:
            yield f"line {number}", _next_row(reader)
        except StopIteration:
            return
        except csv.Error as error:
            feed.give_back_all_but_one()
            problem = InputError(
                f"a quoted field is not closed properly ({error}). Put double quotes around the "
                'whole field, and write a quote inside it as "".'
            )
            yield f"line {number}", problem
        number += len(feed.taken)
        feed.taken.clear()


class _Feed:
    """Lines for a CSV reader, which remembers those of the record that is being read."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines, self._again = iter(lines), deque[str]()
        self.taken: list[str] = []

    def __iter__(self) -> _Feed:
        return self

    def __next__(self) -> str:
        line = self._again.popleft() if self._again else next(self._lines)
        self.taken.append(line)
        bare = line.rstrip("\r\n")
        return (
            bare.rstrip(" ") + "\n" if bare.endswith(" ") and bare.rstrip(" ")[-1:] == '"' else line
        )

    def give_back_all_but_one(self) -> None:
        self._again.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]
