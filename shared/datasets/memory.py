"""Rows that a program holds. They are written out and read as a file, so that both read alike."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from recli.shared.datasets.annotated.finding import Source, Sources, layout_of
from recli.shared.datasets.annotated.reading import read_corpus
from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.example import SPLIT_NAMES, SPLITS, Example
from recli.shared.datasets.files import Scan, entries_of
from recli.shared.datasets.formats.json_view import as_json_lines, not_rows, with_label_names
from recli.shared.datasets.records import Reading
from recli.shared.errors import InputError

IN_MEMORY = "data"  # the name of such a dataset


def scan_rows(given: object, reading: Reading) -> Corpus:
    """A DataFrame, a Hugging Face dataset, dicts or marked sentences; or those by split."""
    by_split: Mapping[Any, Any] = {"": given}
    if isinstance(given, Mapping) and given and all(str(k).lower() in SPLIT_NAMES for k in given):
        by_split = {SPLIT_NAMES[name.lower()]: rows for name, rows in given.items()}
        if len(by_split) < len(given):
            raise InputError(f"Two of {', '.join(given)} are the same split. Keep one.")
    reading, sources = replace(reading, encoding=None), {}
    with ExitStack() as stack:
        for split in filter(by_split.__contains__, ("", *SPLITS)):
            name = f"the {split or IN_MEMORY}" + " data" * bool(split)
            path = stack.enter_context(as_json_lines(rows_of(by_split[split])))
            layout = layout_of(path, name, None)
            sources[split] = Source(path, name, Path(split or IN_MEMORY), layout)
        if all(source.layout for source in sources.values()):
            return read_corpus(Sources([*sources.values()], []), "The data", reading)
        scan = Scan(reading)
        for split, source in sources.items():
            entries = entries_of(source.path, source.name, reading)
            rows = ((at.replace("line", "row"), read) for at, read in entries)
            scan.add_file(source.name, split, rows)
    return scan.finish()


def row_number(example: Example) -> int:
    """Where among the rows it was, from 0."""
    return int(example.where.split()[1]) - 1


def rows_of(given: Any) -> Iterable[Any]:
    if hasattr(given, "itertuples"):  # pandas
        frame = given.reset_index() if given.index.name not in (None, *given.columns) else given
        if frame.columns.has_duplicates:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise InputError(f"The data has two columns called {twice!r}. Drop or rename one.")
        values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
        return (dict(zip(frame.columns, row, strict=True)) for row in values)
    if features := getattr(given, "features", None):  # Hugging Face
        names = {column: own.names for column, own in features.items() if hasattr(own, "names")}
        return with_label_names(given, names)
    if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        raise not_rows(given)
    return given
