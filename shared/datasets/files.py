"""A corpus in any layout: one file, or a folder with files for each split."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from recli.shared.datasets.annotated.finding import find_annotated
from recli.shared.datasets.annotated.reading import read_corpus
from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.example import NOT_TEXT, SPLIT_NAMES, Example
from recli.shared.datasets.folders import files_in, looks_like_data
from recli.shared.datasets.formats.headers import find_header
from recli.shared.datasets.formats.json_view import is_parquet, parquet_as_json
from recli.shared.datasets.formats.rows import is_json, read_rows, reader_of, top_rows
from recli.shared.datasets.formats.table import table_entries
from recli.shared.datasets.formats.workbook import has_examples, is_workbook, workbook_rows
from recli.shared.datasets.labels import spelling_problems, tidy_label
from recli.shared.datasets.markers import markers_in
from recli.shared.datasets.records import (
    MAX_ROWS,
    USUAL_READING,
    BadRow,
    Entry,
    Reading,
    Record,
    too_many_rows,
)
from recli.shared.errors import InputError
from recli.shared.knowledge.names import canonical_name
from recli.shared.registry import resolved
from recli.shared.text import TextFile, rereadable

_PROBLEMS_SHOWN = 10
_SENTENCE_IN_JSON = re.compile(r'"(tokens?|text|sent\w*|context)"\s*:|: *"(\S+ ){3}', re.I).search


def read_examples(path: Path, reading: Reading = USUAL_READING) -> Corpus:
    return usable(scan_examples(path, reading), reading)


def read_files(files: Sequence[tuple[str, Path]]) -> Corpus:
    """Each file comes with its split, which may be empty."""
    return usable(_scan(files, USUAL_READING), USUAL_READING)


def usable(corpus: Corpus, reading: Reading) -> Corpus:
    if problems := problems_of(corpus, reading):
        raise InputError("\n".join(problems))
    return corpus


def problems_of(corpus: Corpus, reading: Reading) -> list[str]:
    """What keeps it from being used, in a few lines."""
    whole = corpus.problems[:_PROBLEMS_SHOWN]
    if not corpus and (corpus.bad_rows or not whole):
        return [*whole, *corpus.bad_rows.summary(), "No row can be read. Mend them."]
    return [*whole, *(() if reading.skip_bad_rows else corpus.bad_rows.refusal())]


def scan_examples(path: Path, reading: Reading) -> Corpus:
    """The rows that can be read, and what is wrong with each of the others."""
    with rereadable(path) as (path, name), ExitStack() as stack:
        if found := find_annotated(path, name, reading.encoding, stack):
            return read_corpus(found, name, reading)
        if not path.is_dir():
            (scan := Scan(reading)).add_file(name, "", entries_of(path, name, reading))
            return scan.finish()
    holds_examples = partial(_holds_examples, reading=reading)
    return _scan(files_in(path, holds_examples, reading.needs_labels), reading)


def _scan(files: Sequence[tuple[str, Path]], reading: Reading) -> Corpus:
    scan = Scan(reading)
    for split, given in files:
        with rereadable(given) as (path, name):
            scan.add_file(name, split, entries_of(path, name, reading))
    return scan.finish()


def entries_of(path: Path, name: str, reading: Reading) -> Iterator[Entry]:
    if is_parquet(path):
        return _parquet_entries(path, name, replace(reading, encoding=None))
    if is_workbook(path):
        return table_entries(workbook_rows(path, name, reading), reading)
    file = TextFile.open(path, reading.encoding, name)
    head = next(file.chunks())
    if reader := reader_of(head):
        return resolved(reader.read)(file)
    return table_entries(read_rows(file, head, reading), reading)


def _parquet_entries(path: Path, name: str, reading: Reading) -> Iterator[Entry]:
    with parquet_as_json(path, name) as lines:
        for where, read in entries_of(lines, name, reading):
            yield where.replace("line", "row"), read


def _holds_examples(path: Path, reading: Reading) -> bool:
    """By how it begins. Only its shape matters, so any byte may stand for itself."""
    if is_parquet(path):
        return True
    if is_workbook(path):
        return has_examples(path, reading)
    try:
        head = next((file := TextFile.open(path, reading.encoding)).chunks())
    except InputError:
        try:
            head = next((file := TextFile.open(path, "latin-1")).chunks())
        except InputError:
            return True  # reading it will say what is wrong
    if reader_of(head) or markers_in(head[:10_000], reading.markers):
        return True
    if is_json(file, head):
        return bool(_SENTENCE_IN_JSON(head)) and bool(
            re.match(r"\s*(\[|.*\}\s*\n\s*\{|.*\s*$)", head)
        )
    tops = top_rows(file)
    if ".txt" in path.name.lower():  # prose has commas too
        tops = {s: top for s, top in tops.items() if s == "\t" or find_header(file, top, reading)}
    return any(
        find_header(file, top, reading) or looks_like_data(path.name, [cells for _, cells in top])
        for top in tops.values()
    )


class Scan:
    """The checks that the records of every layout pass through."""

    def __init__(self, reading: Reading) -> None:
        self._corpus, self._reading = Corpus(), reading
        self._positions: Counter[str] = Counter()  # a split's rows so far, for their default ids
        self._ids: dict[str, dict[str, int]] = {}  # by split, each given id's example
        self._label_places: dict[str, str] = {}
        self._tidy = cache(tidy_label)

    def add_file(self, name: str, split: str, entries: Iterator[Entry]) -> None:
        corpus, short_name, before = self._corpus, Path(name).name, self._positions[split]
        has_splits, waiting = False, list[str]()
        for where, read in entries:
            self._positions[split] += 1
            if len(corpus) + len(corpus.bad_rows) >= MAX_ROWS:
                raise too_many_rows(name)
            own = split
            try:
                record = read()
                if record.split.strip():
                    has_splits, own = True, _split(record.split, split)
                elif has_splits and not split:
                    _split("", split)
                elif not (split or waiting):
                    waiting.append(where)
                corpus.add(self._example(record, own, split, f"{where} of {short_name}"))
                if not self._reading.needs_labels:
                    corpus.carry(record.others)
            except InputError as error:
                if isinstance(error, BadRow):
                    own = split or SPLIT_NAMES.get(error.split.strip().lower(), "")
                corpus.bad_rows.add(name, where, str(error), own)
        if self._positions[split] == before:
            raise InputError(f"{name} has a header and no rows. Add examples.")
        if has_splits and waiting and self._reading.needs_labels:
            corpus.problems.append(
                f"{name}, {waiting[0]}: the split is empty, and later rows have one. "
                "Write train, dev or test in every row."
            )

    def _example(self, record: Record, split: str, file_split: str, place: str) -> Example:
        sentence, given_id, document = record.sentence, record.id.strip(), record.document.strip()
        tags = sentence.tokens[2:] if sentence.tokens else ()
        texts = (sentence.text, record.label, given_id, document, *record.entities, *sentence.types)
        if NOT_TEXT.search("".join(texts) + "".join("".join(column or ()) for column in tags)):
            raise InputError("it has a NUL or half a character, which is not text. Remove that.")
        if not (label := self._tidy(record.label)) and self._reading.needs_labels:
            raise InputError(
                "the label is missing. Give one, such as no_relation, or remove the row."
            )
        default_id = f"{file_split or 'row'}-{self._positions[file_split]}"
        self._check_id(given_id, default_id, split)
        self._label_places.setdefault(label, place)
        entities = record.entities
        if any(entities):
            entities = canonical_name(entities[0]), canonical_name(entities[1])
        known = given_id or default_id, sentence, label, split, entities, document, place
        return Example(*known, status=record.status)

    def _check_id(self, given: str, default: str, split: str) -> None:
        known = self._ids.setdefault(split, {})
        if not (given or known):  # default ids alone cannot clash, and need no memory
            return
        if not known:
            known |= {e.id: n for n, e in enumerate(self._corpus) if e.split == split}
        if (first := known.setdefault(given or default, len(self._corpus))) != len(self._corpus):
            where = self._corpus[first].where
            raise InputError(f"the id {given or default!r} is also on {where}. Change one.")

    def finish(self) -> Corpus:
        self._corpus.problems += spelling_problems(self._label_places)
        return self._corpus


def _split(written: str, file_split: str) -> str:
    split = SPLIT_NAMES.get(written.strip().lower())
    if split is None:
        raise InputError(f"the split is {written.strip()!r}. Write train, dev or test.")
    if file_split and split != file_split:
        raise InputError(f"a {split} row stands in the {file_split} file. Move it, or correct it.")
    return split
