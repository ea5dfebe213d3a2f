"""Documents to extract triples from, however they are given."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from recli.shared.datasets.annotated.account import Account
from recli.shared.datasets.annotated.document import Document
from recli.shared.datasets.annotated.finding import files_in_tree, find_annotated
from recli.shared.datasets.annotated.reading import read_documents
from recli.shared.datasets.bad_rows import BadRows
from recli.shared.datasets.example import as_text
from recli.shared.datasets.folders import COMPRESSED, say_not_read
from recli.shared.datasets.formats.headers import find_header
from recli.shared.datasets.formats.json_view import as_json_lines, is_parquet, parquet_as_json
from recli.shared.datasets.formats.rows import read_rows, top_rows
from recli.shared.datasets.formats.workbook import is_workbook, workbook_rows
from recli.shared.datasets.memory import rows_of
from recli.shared.datasets.records import Reading, Row
from recli.shared.errors import InputError
from recli.shared.text import TextFile, rereadable, storable

_PLAIN = re.compile(rf"(?i).*\.(txt|text|md){COMPRESSED}|[^.]*").fullmatch
_TABLE = re.compile(rf"(?i).*\.(csv|tsv|jsonl|ndjson|json|xlsx|parquet){COMPRESSED}").fullmatch
_NOT_TEXT = re.compile(r"(?i).*\.(pdf|docx?|odt|rtf|pptx?|epub)").fullmatch


class Texts:
    """They can be gone through again and again, and only one is in memory at a time."""

    def __init__(self, given: object, reading: Reading, stack: ExitStack) -> None:
        """`given` is a list of paths, or rows. What is unpacked stays until the `stack` closes."""
        self._reading, self._stack = replace(reading, needs_labels=False), stack
        self._sources: list[Callable[[BadRows], Iterable[Document]]] = []
        self.bad_rows, self.files, self.are_annotated = BadRows(), list[Path](), True
        if isinstance(given, list) and given and all(isinstance(own, os.PathLike) for own in given):
            paths = [Path(own).expanduser() for own in given]
            names = Counter(path.name for path in paths)
            for path in paths:
                self._add(path, str(path) if names[path.name] > 1 else path.name, len(paths) > 1)
        else:
            self._reading = replace(self._reading, encoding=None)
            self._add_file(
                stack.enter_context(as_json_lines(rows_of(given))), "the data", "", "row"
            )
        self.characters = sum(len(document.text) for document in self._read(self.bad_rows))
        if self.bad_rows and not reading.skip_bad_rows:
            remedy = "Mend them, or go on without them: add --skip-bad-rows."
            raise InputError("\n".join([*self.bad_rows.summary(), remedy]))

    def __iter__(self) -> Iterator[Document]:
        return self._read(BadRows())

    def _read(self, bad_rows: BadRows) -> Iterator[Document]:
        for source in self._sources:
            yield from source(bad_rows)

    def _add(self, given: Path, short: str, has_others: bool) -> None:
        if not (given.exists() or str(given) == "-"):
            raise InputError(f"There is no file or folder {storable(given)}. Check the path.")
        path, name = self._stack.enter_context(rereadable(given))
        if not path.is_dir():
            self._add_file(path, name, storable(short), "line", has_others)
        elif not self._add_corpus(path, name):
            files = {file: storable(file.relative_to(path)) for file in files_in_tree(path)}
            say_not_read(name, [own for file, own in files.items() if not _PLAIN(file.name)])
            if not (plain := [file for file in files if _PLAIN(file.name)]):
                raise InputError(f"{name} has no .txt file. Name a table itself, or add some.")
            for file in plain:
                own = f"{storable(short)}/" * has_others + files[file]
                self._sources.append(partial(self._plain, file, storable(file), own))
            self.files += plain
            self.are_annotated = False

    def _add_corpus(self, path: Path, name: str) -> bool:
        if not (found := find_annotated(path, name, self._reading.encoding, self._stack)):
            return False
        # Texts may lie among annotated ones. In an archive they are the tool's own copies.
        plain = {own: None for own in found.others if own.path.suffix == ".txt" and path.is_dir()}
        say_not_read(name, [storable(own.short) for own in found.others if own not in plain])
        documents = [
            own for own, _ in read_documents(found, self._reading, Account(), self.bad_rows)
        ]
        self._sources.append(lambda _: documents)
        self._sources += [partial(self._plain, p.path, p.name, storable(p.short)) for p in plain]
        self.files += [source.path for source in (*found.sources, *plain)]
        return True

    def _add_file(
        self, path: Path, name: str, short: str, noun: str, has_others: bool = False
    ) -> None:
        if _NOT_TEXT(name):
            raise InputError(f"{name} is not plain text. Save it as a .txt file first.")
        is_named_plain = "." in short and _PLAIN(short)
        if not is_named_plain and self._add_corpus(path, name):
            return
        self.files.append(path)
        self.are_annotated, reading = False, self._reading
        if is_parquet(path):
            path, noun = self._stack.enter_context(parquet_as_json(path, name)), "row"
            reading = replace(reading, encoding=None)
        if (
            noun == "row"
            or _TABLE(name)
            or reading.columns
            or (not is_named_plain and self._looks_like_a_table(path, name))
        ):
            rows, prefix = partial(_rows, path, name, reading), f"{short}:" * has_others
            self._sources.append(partial(self._table, rows, name, noun, prefix))
        else:
            self._sources.append(partial(self._plain, path, name, short))

    def _looks_like_a_table(self, path: Path, name: str) -> bool:
        file = TextFile.open(path, self._reading.encoding, name)
        return bool(re.match(r'\s*(\[\s*)?\{\s*"', next(file.chunks()))) or any(
            find_header(file, top[:1], self._reading) for top in top_rows(file).values()
        )

    def _plain(self, path: Path, name: str, short: str, _: BadRows) -> Iterator[Document]:
        text = TextFile.open(path, self._reading.encoding, name).text()
        if text.startswith("%PDF-"):
            raise InputError(f"{name} is a PDF. Save it as a .txt file first.")
        yield Document(short, as_text(text))

    def _table(
        self, rows: Callable[[], Iterator[Row]], name: str, noun: str, prefix: str, bad: BadRows
    ) -> Iterator[Document]:
        for number, (where, values) in enumerate(rows(), 1):
            try:
                if "text" not in (row := values()):
                    raise InputError("the text is missing. Give one, or see --column.")
            except InputError as error:
                bad.add(name, where.replace("line", noun), str(error), "")
                continue
            own = row.get("id", "").strip() or row.get("document", "").strip()
            yield Document(as_text(own or f"{prefix}row-{number}"), as_text(row["text"]))


def _rows(path: Path, name: str, reading: Reading) -> Iterator[Row]:
    if is_workbook(path):
        return workbook_rows(path, name, reading)
    file = TextFile.open(path, reading.encoding, name)
    return read_rows(file, next(file.chunks()), reading, keeps_spaces=True)
