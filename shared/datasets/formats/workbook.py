"""The rows of an xlsx workbook."""

import logging
import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from recli.shared.datasets.folders import looks_like_data, split_named
from recli.shared.datasets.formats.headers import (
    HEADER_WITHIN_ROWS,
    Cells,
    by_position,
    find_header,
    no_header,
    usual_width,
)
from recli.shared.datasets.records import Reading, Row
from recli.shared.errors import InputError
from recli.shared.text import MAX_FILE_BYTES, UNREADABLE, cannot_read

log = logging.getLogger("recli")


def is_workbook(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return path.suffix.lower() == ".xlsx"  # damaged, which reading it will say
    try:
        with zipfile.ZipFile(path) as packed:
            return "xl/workbook.xml" in packed.namelist()
    except zipfile.BadZipFile:
        return True


def workbook_rows(path: Path, name: str, reading: Reading) -> Iterator[Row]:
    """One sheet has the table, or else sheets that are named for the splits."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as packed:
            if sum(member.file_size for member in packed.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"{name} unpacks to more than the limit of 1 GiB. Use a sample.")
        # It warns about styles and other things that it does not keep.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield from _rows(
                name, {sheet.title: _cells(sheet) for sheet in book.worksheets}, reading
            )
    except (zipfile.BadZipFile, SyntaxError, KeyError, ValueError, *UNREADABLE) as error:
        raise cannot_read(name, error) from error


def _rows(name: str, sheets: dict[str, Iterator[Cells]], reading: Reading) -> Iterator[Row]:
    tops = {title: list(islice(rows, HEADER_WITHIN_ROWS)) for title, rows in sheets.items()}
    tops = {title: top for title, top in tops.items() if usual_width(top)}
    splits = {title: split_named(title) for title in tops}
    headers = {}
    for title, top in tops.items():
        header = find_header(name, top, reading)
        if not header and (splits[title] or looks_like_data(title, [cells for _, cells in top])):
            header = by_position(name, top, reading)
            if not header:
                error = no_header(f"{name}, sheet {title}", top, reading)
                raise InputError(f"{error}\nIf that sheet holds no examples, delete it.")
        if header:
            headers[title] = header
    if not headers:
        raise _NoTable(no_header(name, next(iter(tops.values()), []), reading))
    if len(headers) > 1 and not all(splits[title] for title in headers):
        raise InputError(
            f"{name} has examples on the sheets {', '.join(headers)}. Keep one, or name them "
            "train, dev and test."
        )
    if others := [title for title in tops if title not in headers]:
        log.info("Not read, in %s: the sheet(s) %s.", name, ", ".join(others))
    for title, header in headers.items():
        split = {"split": splits[title]} if len(headers) > 1 else {}
        for where, cells in chain(tops[title][header.skip :], sheets[title]):
            if header.is_example(cells):
                yield where, partial(dict, split | header.values(cells))


def has_examples(path: Path, reading: Reading) -> bool:
    """Or anything that looks like them."""
    try:
        return bool(next(workbook_rows(path, "", reading), None))
    except InputError as error:
        return not isinstance(error, _NoTable)


class _NoTable(InputError):
    pass


def _cells(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        yield f"sheet {sheet.title}, row {number}", list(map(_text, row))


def _text(value: object) -> str:
    """As a spreadsheet program writes it to CSV."""
    from openpyxl.utils.escape import unescape

    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else unescape(str(value))
