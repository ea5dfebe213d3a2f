"""A dataset in any layout: one file, or a folder with a file for each split."""

import pkgutil
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from shared.catalog import LAYOUTS
from shared.datasets.example import SPLIT_NAMES, SPLITS, Example
from shared.datasets.records import USUAL_READING, Entry, Reading, Record
from shared.datasets.rows import read_rows
from shared.datasets.table import table_entries
from shared.datasets.text import read_text
from shared.datasets.workbook import is_workbook, workbook_rows
from shared.errors import InputError
from shared.knowledge.names import canonical_name

_READABLE = re.compile(r".*\.(csv|tsv|txt|jsonl|ndjson|json|xlsx)(\.(gz|bz2|xz))?", re.IGNORECASE)
_PROBLEMS_SHOWN = 10

Spellings = dict[str, tuple[str, str]]  # by label in lower case: its first spelling, and where


def read_examples(path: Path, reading: Reading = USUAL_READING) -> list[Example]:
    examples, problems = scan_examples(path, reading)
    refuse(problems)
    return examples


def scan_examples(path: Path, reading: Reading) -> tuple[list[Example], list[str]]:
    """The rows that can be read, and what is wrong with each of the others."""
    files = _split_files(path) if path.is_dir() else {"": path}
    spellings: Spellings = {}
    scans = [_scan_file(file, split, spellings, reading) for split, file in files.items()]
    return [e for examples, _ in scans for e in examples], [p for _, found in scans for p in found]


def refuse(problems: Sequence[str]) -> None:
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        rest = [f"and {more:,} more. `recli data check` lists them all."] if more > 0 else []
        raise InputError("\n".join([*problems[:_PROBLEMS_SHOWN], *rest]))


def _split_files(folder: Path) -> dict[str, Path]:
    """`train.csv`, or else a file with the split among its name's words, as `wiki80_train.txt`."""
    exact, loose = defaultdict(list), defaultdict(list)
    for file in sorted(folder.iterdir()):
        stem = file.name.lower().partition(".")[0]
        if split := SPLIT_NAMES.get(stem):
            if not _READABLE.fullmatch(file.name):
                raise InputError(f"{file} is not a CSV, xlsx or JSON file. Convert it, or move it.")
            exact[split].append(file)
        elif _READABLE.fullmatch(file.name) and not stem.startswith("~$"):  # Excel's lock
            for split in {SPLIT_NAMES.get(word) for word in re.findall("[a-z]+", stem)} - {None}:
                loose[str(split)].append(file)
    found: dict[str, Path] = {}
    for split, (file, *others) in (exact if "train" in exact else loose | exact).items():
        if others:
            raise InputError(f"{file} and {others[0]} are both the {split} split. Move one.")
        if file in found.values():
            raise InputError(f"The name of {file} has two splits in it. Rename it.")
        found[split] = file
    for split in ("train", "test"):
        if split not in found:
            raise InputError(
                f"{folder} has no {split} file, such as {split}.csv or {split}.jsonl. "
                "Add one, or name a single file to have it split."
            )
    return {split: found[split] for split in SPLITS if split in found}


def _entries(path: Path, reading: Reading) -> Iterator[Entry]:
    if is_workbook(path):
        return table_entries(workbook_rows(path, reading), reading)
    text = read_text(path)
    for start, reader in LAYOUTS.items():
        if re.match(start, text):
            return pkgutil.resolve_name(reader)(path, text)
    return table_entries(read_rows(path, text, reading), reading)


def _scan_file(
    path: Path, file_split: str, spellings: Spellings, reading: Reading
) -> tuple[list[Example], list[str]]:
    problems: dict[int, str] = {}
    records: dict[int, tuple[str, Record]] = {}
    for position, (where, read) in enumerate(_entries(path, reading), 1):
        try:
            records[position] = where, read()
        except InputError as error:
            problems[position] = f"{path}, {where}: {error}"
    if not records and not problems:
        raise InputError(f"{path} has a header and no rows. Add examples.")

    has_splits = any(record.split.strip() for _, record in records.values())
    examples: list[Example] = []
    id_places: dict[tuple[str, str], str] = {}
    for position, (where, record) in records.items():
        try:
            split = _split(record.split, file_split) if has_splits else file_split
            example_id = record.id.strip() or f"{file_split or 'row'}-{position}"
            place = f"{where} of {path.name}"
            is_unlabelled = not (reading.needs_labels or record.label.strip())
            label = "" if is_unlabelled else _label(record.label, place, spellings)
            if (first := id_places.setdefault((split, example_id), where)) != where:
                raise InputError(f"the id {example_id!r} is also on {first}. Change one.")
            entities = canonical_name(record.entities[0]), canonical_name(record.entities[1])
            examples.append(Example(example_id, record.sentence, label, split, entities, place))
        except InputError as error:
            problems[position] = f"{path}, {where}: {error}"
    return examples, [problems[position] for position in sorted(problems)]


def _label(written: str, where: str, spellings: Spellings) -> str:
    label = unicodedata.normalize("NFC", " ".join(written.split()))
    if not label:
        raise InputError("the label is missing. Give one, such as no_relation, or remove the row.")
    spelling, first = spellings.setdefault(label.casefold(), (label, where))
    if spelling != label:
        raise InputError(
            f"the label {label!r} is written {spelling!r} on {first}. "
            "Spell them alike, or give them names that differ by more than letter case."
        )
    return label


def _split(written: str, file_split: str) -> str:
    split = SPLIT_NAMES.get(written.strip().lower())
    if split is None:
        raise InputError(f"the split is {written.strip()!r}. Write train, dev or test.")
    if file_split and split != file_split:
        raise InputError(f"a {split} row stands in the {file_split} file. Move it, or correct it.")
    return split
