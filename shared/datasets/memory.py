"""Rows that a program holds. They are written out and read as a file, so that both read alike."""

import json
import math
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.example import SPLIT_NAMES, SPLITS, Example
from recli.shared.datasets.files import Scan, entries_of
from recli.shared.datasets.records import MAX_ROWS, Reading
from recli.shared.errors import InputError

IN_MEMORY = "data"  # the name of such a dataset


def scan_rows(given: object, reading: Reading) -> Corpus:
    """A DataFrame, a Hugging Face dataset, dicts or marked sentences; or those by split."""
    by_split: Mapping[Any, Any] = {"": given}
    if isinstance(given, Mapping) and given and all(str(k).lower() in SPLIT_NAMES for k in given):
        by_split = {SPLIT_NAMES[name.lower()]: rows for name, rows in given.items()}
        if len(by_split) < len(given):
            raise InputError(f"Two of {', '.join(given)} are the same split. Keep one.")
    scan = Scan(reading)
    for split in filter(by_split.__contains__, ("", *SPLITS)):
        name = f"the {split or IN_MEMORY}" + " data" * bool(split)
        with tempfile.NamedTemporaryFile("w", prefix="recli-rows-", suffix=".jsonl") as file:
            file.writelines(map(_line, islice(_rows(by_split[split]), MAX_ROWS + 1)))
            file.flush()
            entries = entries_of(Path(file.name), name, replace(reading, encoding=None))
            scan.add_file(name, split, ((at.replace("line", "row"), read) for at, read in entries))
    return scan.finish()


def row_number(example: Example) -> int:
    """Where among the rows it was, from 0."""
    return int(example.where.split()[1]) - 1


def _rows(given: Any) -> Iterable[Any]:
    if hasattr(given, "itertuples"):  # pandas
        frame = given.reset_index() if given.index.name not in (None, *given.columns) else given
        if frame.columns.has_duplicates:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise InputError(f"The data has two columns called {twice!r}. Drop or rename one.")
        values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
        return (dict(zip(frame.columns, row, strict=True)) for row in values)
    if features := getattr(given, "features", None):  # Hugging Face, which numbers its labels
        names = {column: own.names for column, own in features.items() if hasattr(own, "names")}
        return (
            row | {c: None if row[c] in (None, -1) else own[row[c]] for c, own in names.items()}
            for row in given
        )
    if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        raise _not_rows(given)
    return given


def _line(row: Any) -> str:
    if not isinstance(row, Mapping | str) and not _is_missing(row):
        raise _not_rows(row)
    named = row if isinstance(row, Mapping) else {"text": row}
    values = {str(column): _plain(value) for column, value in named.items()}
    is_blank = len(values) > 1 and all(value is None for value in values.values())
    try:
        return "\n" if is_blank else json.dumps(values, default=_plain) + "\n"
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"A row of the data is not plain values: {error}. Mend it.") from None


def _plain(value: Any) -> Any:
    """As it was in the file that pandas read, which makes 3.0 of 3 in a column with a gap."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if _is_missing(value):
        return None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    is_json = isinstance(value, str | int | float | list | tuple | dict)
    return value if is_json and not isinstance(value, bool) else str(value)


def _is_missing(value: object) -> bool:
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _not_rows(given: object) -> InputError:
    return InputError(
        f"Rows cannot be read from {type(given).__name__}. Give a path, a DataFrame, a Hugging "
        'Face Dataset, a list of dicts, or those by split, as in {"train": …, "test": …}.'
    )
