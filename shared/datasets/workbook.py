"""The rows of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from shared.datasets.example import SPLIT_NAMES
from shared.datasets.records import Reading, Row
from shared.datasets.rows import HEADER_WITHIN_LINES, is_header, no_header, rows_under
from shared.datasets.text import MAX_FILE_BYTES, UNREADABLE, cannot_read
from shared.errors import InputError

_Cells = tuple[str, list[str]]  # a row's place, and its cells


def is_workbook(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return path.suffix.lower() == ".xlsx"  # damaged, which reading it will say
    with zipfile.ZipFile(path) as packed:
        return "xl/workbook.xml" in packed.namelist()


def workbook_rows(path: Path, reading: Reading) -> Iterator[Row]:
    """One sheet has the table, or else sheets that are named for the splits."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as packed:
            if sum(member.file_size for member in packed.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of 1 GiB. Use a sample.")
        # It warns about styles and other things that it does not keep.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield from _rows(
                path, {sheet.title: _cells(sheet) for sheet in book.worksheets}, reading
            )
    except (zipfile.BadZipFile, SyntaxError, KeyError, ValueError, *UNREADABLE) as error:
        raise cannot_read(path, error) from error


def _rows(path: Path, sheets: dict[str, Iterator[_Cells]], reading: Reading) -> Iterator[Row]:
    headers, first = {}, ""
    for title, rows in sheets.items():
        for row in islice(rows, HEADER_WITHIN_LINES):
            first = first or " ".join(row[1]).strip()
            if is_header(row[1], reading):
                headers[title] = row
                break
    if not headers:
        raise no_header(path, first, reading)
    if len(headers) > 1 and not all(title.strip().lower() in SPLIT_NAMES for title in headers):
        raise InputError(
            f"{path} has examples on the sheets {', '.join(headers)}. Keep one, or name them "
            "train, dev and test."
        )
    for title, header in headers.items():
        split = {"split": title} if len(headers) > 1 else {}
        for where, values, _ in rows_under(path, header, sheets[title], reading):
            yield where, partial(dict, split | values)


def _cells(sheet: Any) -> Iterator[_Cells]:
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
