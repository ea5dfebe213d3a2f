"""Triples in a table: head, property and tail, with or without a header."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from bs4.dammit import EncodingDetector

from shared.errors import InputError
from shared.knowledge.names import canonical_name, is_wikidata_id

Triple = tuple[str, str, str]

_COLUMNS = (
    {"head", "subject", "source", "node1", "from", "h", "s"},
    {"property", "predicate", "relation", "label", "rel", "p", "r"},
    {"tail", "object", "target", "node2", "to", "t", "o"},
)
_SEPARATORS = "\t;,| "
_HEADER_WITHIN_LINES = 20
_LONGEST_LINE = 1 << 16
_TYPED_BY_HAND = 10_000  # lines. A longer file that lacks its last line end has been cut.


def read_delimited(path: Path, stream: io.BufferedReader) -> Iterator[Triple | None]:
    """`None` for a statement whose value is no entity."""
    lines = _lines(path, stream)
    first = list(itertools.islice(lines, _HEADER_WITHIN_LINES))
    skipped, separator, columns, width = _layout(first)
    # In a dump with tabs, a quote is part of a literal. A spreadsheet quotes whole fields.
    quoting = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
    rows = csv.reader(
        itertools.chain(first[skipped:], lines),
        delimiter=separator,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
        strict=True,
    )
    at_head, at_property, at_tail = columns
    try:
        for row in rows:
            if len(row) != width or not row[0] or row[0][0] == "#":
                if not "".join(row).strip() or row[0].startswith("#"):
                    continue
                if len(row) <= max(columns) or "".join(row[width:]).strip(" ."):
                    raise ValueError(f"expected {width} fields, and found {len(row)}")
            yield _triple(row[at_head], row[at_property], row[at_tail])
    except (csv.Error, ValueError) as error:
        raise InputError(
            f"{path}, line {skipped + rows.line_num}: {error}. Each line needs a head, a property "
            "and a tail, separated by tabs. A title needs a header below it, or a # in front."
        ) from None


def _triple(head: str, property: str, tail: str) -> Triple | None:
    head, property, tail = _name(head), _name(property), _name(tail)
    if not (head and property and tail):
        raise ValueError("a field is empty")
    if is_wikidata_id(property, "Q") and is_wikidata_id(tail, "P"):
        raise ValueError("the property stands last; say so with the header: head, tail, property")
    is_literal = tail[0] == '"' or (
        not is_wikidata_id(tail) and is_wikidata_id(head) and is_wikidata_id(property)
    )
    return None if is_literal else (head, property, tail)


def _name(field: str) -> str:
    is_quoted = field[:1] == '"' and field.rstrip()[-1] == '"'
    return canonical_name(field.rstrip()[1:-1].replace('""', '"') if is_quoted else field)


def _lines(path: Path, stream: io.BufferedReader) -> Iterator[str]:
    marked = EncodingDetector.strip_byte_order_mark(stream.peek(4)[:4])[1]
    text = io.TextIOWrapper(stream, marked or "utf-8", errors="surrogateescape")
    number, line = 0, "\n"
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE:
            raise InputError(f"{path}, line {number} is longer than the limit of 64 KB. Mend it.")
        if "\0" in line or (not line.isascii() and re.search("[\udc80-\udcff]", line)):
            raise InputError(f"{path}, line {number} is not UTF-8. Save the file as UTF-8.")
        yield line.removeprefix("\ufeff")
    if number > _TYPED_BY_HAND and not line.endswith("\n"):
        raise InputError(
            f"{path} stops in the middle of line {number}. Copy or download it again; if it is "
            "complete, add a line end."
        )


def _layout(lines: list[str]) -> tuple[int, str, list[int], int]:
    """The lines to skip, the separator, the three columns and the number of fields."""
    for (number, line), separator in itertools.product(enumerate(lines, 1), _SEPARATORS):
        names = [name.strip(' "\r\n').lower().removesuffix("_id") for name in line.split(separator)]
        found = [[at for at, name in enumerate(names) if name in known] for known in _COLUMNS]
        if all(found):
            return number, separator, [places[0] for places in found], len(names)
    body = [line for line in lines if line.strip() and not line.startswith("#")]
    return 0, max(_SEPARATORS, key=lambda s: sum(line.count(s) >= 2 for line in body)), [0, 1, 2], 3
