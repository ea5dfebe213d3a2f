"""A dataset in any layout: one file, or a folder with a file for each split."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from shared.datasets.example import SPLITS, Example
from shared.datasets.fewrel import fewrel_entries
from shared.datasets.records import Entry, Record
from shared.datasets.table import table_entries
from shared.datasets.tacred import tacred_entries
from shared.datasets.text import read_text
from shared.datasets.trex import trex_entries
from shared.errors import InputError
from shared.knowledge.names import canonical_name

# How each layout begins. The first that matches reads the file.
_LAYOUTS = (
    (r"\s*\[\s*\{[^{}]*\"(subj_start|token)\"", tacred_entries),
    (r'\s*\[\s*\{(?=[^\0]{0,1000000}?"sentences_boundaries")', trex_entries),
    (r'\s*\{\s*"[^"]*"\s*:\s*\[\s*\{\s*"(tokens|h|t)"', fewrel_entries),
    (r"", table_entries),
)
_SPLIT_NAMES = {
    **{split: split for split in SPLITS},
    **dict.fromkeys(("val", "valid", "validation", "development"), "dev"),
    "training": "train",
    "testing": "test",
}
_READABLE = re.compile(r".*\.(csv|tsv|txt|jsonl|ndjson|json)(\.(gz|bz2|xz))?", re.IGNORECASE)
_PROBLEMS_SHOWN = 10

Spellings = dict[str, tuple[str, str]]  # by label in lower case: its first spelling, and where


def read_examples(path: Path) -> list[Example]:
    files = _split_files(path) if path.is_dir() else {"": path}
    spellings: Spellings = {}
    return [item for split, file in files.items() for item in _read_file(file, split, spellings)]


def _split_files(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        if not (split := _SPLIT_NAMES.get(file.name.lower().partition(".")[0])):
            continue
        if not _READABLE.fullmatch(file.name):
            raise InputError(f"{file} is not a CSV or JSON file. Convert it, or move it.")
        if split in found:
            raise InputError(f"{found[split]} and {file} are both the {split} split. Move one.")
        found[split] = file
    for split in ("train", "test"):
        if split not in found:
            raise InputError(
                f"{folder} has no {split} file, such as {split}.csv or {split}.jsonl. "
                "Add one, or name a single file to have it split."
            )
    return {split: found[split] for split in SPLITS if split in found}


def _entries(path: Path) -> Iterator[Entry]:
    text = read_text(path)
    return next(read for start, read in _LAYOUTS if re.match(start, text))(path, text)


def _read_file(path: Path, file_split: str, spellings: Spellings) -> list[Example]:
    problems: dict[int, str] = {}
    records: dict[int, tuple[str, Record]] = {}
    for position, (where, read) in enumerate(_entries(path), 1):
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
            label = _label(record.label, f"{where} of {path.name}", spellings)
            if (first := id_places.setdefault((split, example_id), where)) != where:
                raise InputError(f"the id {example_id!r} is also on {first}. Change one.")
            entities = canonical_name(record.entities[0]), canonical_name(record.entities[1])
            examples.append(Example(example_id, record.sentence, label, split, entities))
        except InputError as error:
            problems[position] = f"{path}, {where}: {error}"
    if lines := [problems[position] for position in sorted(problems)]:
        if len(lines) > _PROBLEMS_SHOWN:
            lines[_PROBLEMS_SHOWN:] = [f"and {len(lines) - _PROBLEMS_SHOWN:,} more bad rows."]
        raise InputError("\n".join(lines))
    return examples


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
    split = _SPLIT_NAMES.get(written.strip().lower())
    if split is None:
        raise InputError(f"the split is {written.strip()!r}. Write train, dev or test.")
    if file_split and split != file_split:
        raise InputError(f"a {split} row stands in the {file_split} file. Move it, or correct it.")
    return split
