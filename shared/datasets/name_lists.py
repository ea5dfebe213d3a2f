"""A user's list of the entities to look for."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from recli.shared.datasets.example import as_text
from recli.shared.datasets.formats.columns import plain_name
from recli.shared.datasets.formats.json_input import json_items
from recli.shared.datasets.formats.json_view import as_json_lines
from recli.shared.datasets.formats.rows import SEPARATORS, delimited_records, is_json, top_rows
from recli.shared.datasets.memory import rows_of
from recli.shared.errors import InputError
from recli.shared.knowledge.names import canonical_name
from recli.shared.text import TextFile

# Of several columns that could be one of ours, the first in this order is it.
_COLUMNS = {
    "name": ("name", "pattern", "mention", "text", "term", "entity", "names"),
    "type": ("type", "entity_type", "label", "category", "class"),
    "id": ("id", "entity_id", "kb_id", "qid", "iri", "uri"),
}


class Named(NamedTuple):
    name: str
    type: str
    id: str
    where: str


def read_names(given: object, encoding: str | None) -> list[Named]:
    """From a path, or from names or rows in memory."""
    if isinstance(given, str | os.PathLike):
        return _names(TextFile.open(Path(given).expanduser(), encoding))
    with as_json_lines(rows_of(given)) as path:
        return _names(TextFile.open(path, None, "the entities"))


def _names(file: TextFile) -> list[Named]:
    rows = _json_rows(file) if is_json(file, next(file.chunks())) else _table_rows(file)
    found = []
    for where, row in rows:
        name, kind, own = (as_text(row.get(column, "")).strip() for column in _COLUMNS)
        if not name and (kind or own):
            raise InputError(f"{file}, {where}: the name is missing. Give one, or remove the row.")
        found += [Named(name, kind, canonical_name(own), f"{file}, {where}")] * bool(name)
    if not found:
        raise InputError(f"{file} has no names. Write one on each line.")
    return found


def _places(header: list[str]) -> dict[str, int]:
    names = list(map(plain_name, header))
    known = {ours: [name for name in own if name in names] for ours, own in _COLUMNS.items()}
    return {ours: names.index(own[0]) for ours, own in known.items() if own}


def _json_rows(file: TextFile) -> Iterator[tuple[str, Mapping[str, str]]]:
    for where, item in json_items(file):
        try:
            record = item()
            record = record if isinstance(record, dict) else {"name": record}
            values = [*record.values()]
            row = {ours: values[at] or "" for ours, at in _places([*record]).items()}
            if "name" not in row or not all(isinstance(value, str) for value in row.values()):
                raise InputError('it needs a name as text, as in {"name": "Ada"}. Mend it.')
        except InputError as error:
            raise InputError(f"{file}, {where}: {error}") from None
        yield where, row


def _table_rows(file: TextFile) -> Iterator[tuple[str, Mapping[str, str]]]:
    separator, skip, places = _layout(file)
    for where, cells in delimited_records(file, separator, skip):
        if isinstance(cells, InputError):
            raise InputError(f"{file}, {where}: {cells}")
        yield where, {ours: "".join(cells[at : at + 1]) for ours, at in places.items()}


def _layout(file: TextFile) -> tuple[str, int, dict[str, int]]:
    """Without a header the columns are a name, a type and an id. A name may have a comma."""
    tops = top_rows(file)
    for number in range(len(tops["\t"])):
        headers = {s: _places(top[number][1]) for s, top in tops.items()}
        separator = max(headers, key=lambda own: len(headers[own]))
        is_first = not any("".join(cells).strip() for _, cells in tops["\t"][:number])
        if "name" in headers[separator] and (is_first or len(headers[separator]) > 1):
            return separator, number + 1, headers[separator]

    def cuts_every_row(separator: str) -> bool:
        return all(len(cells) > 1 for _, cells in tops[separator] if "".join(cells).strip())

    usual = SEPARATORS if ".csv" in file.name.lower() else "\t;|"
    separator = next(filter(cuts_every_row, usual), "," if ".csv" in file.name.lower() else "\t")
    return separator, 0, {ours: at for at, ours in enumerate(_COLUMNS)}
