"""A user's own table: one file, or a folder with a file for each split."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from shared.datasets.example import MARKER, SPLITS, Example, Sentence, Span
from shared.datasets.rows import read_rows
from shared.errors import InputError

_SPLIT_NAMES = {
    **{split: split for split in SPLITS},
    **dict.fromkeys(("val", "valid", "validation", "development"), "dev"),
    "training": "train",
    "testing": "test",
}
_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json")
_PROBLEMS_SHOWN = 10

Spellings = dict[str, tuple[str, str]]  # by label in lower case: its first spelling, and where


def read_table(path: Path) -> list[Example]:
    files = _split_files(path) if path.is_dir() else {"": path}
    spellings: Spellings = {}
    return [item for split, file in files.items() for item in _read_file(file, split, spellings)]


def _split_files(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        if not (split := _SPLIT_NAMES.get(file.name.lower().partition(".")[0])):
            continue
        if file.suffix.lower() not in _SUFFIXES:
            raise InputError(f"{file} is not a CSV or JSON lines file. Convert it, or move it.")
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


def _read_file(path: Path, file_split: str, spellings: Spellings) -> list[Example]:
    rows = list(read_rows(path))
    if not rows:
        raise InputError(f"{path} has a header and no rows. Add examples.")
    has_splits = any(row.get("split", "").strip() for _, row in rows)
    examples: list[Example] = []
    problems: list[str] = []
    id_lines: dict[tuple[str, str], int] = {}
    for position, (line, row) in enumerate(rows, 1):
        try:
            split = _split(row, file_split) if has_splits else file_split
            default_id = f"{file_split or 'row'}-{position}"
            example = Example(
                row.get("id", "").strip() or default_id, _sentence(row), _label(row), split
            )
            if (first := id_lines.setdefault((split, example.id), line)) != line:
                raise InputError(f"the id {example.id!r} is also on line {first}. Change one.")
            here = example.label, f"line {line} of {path.name}"
            spelling, where = spellings.setdefault(example.label.casefold(), here)
            if spelling != example.label:
                raise InputError(
                    f"the label {example.label!r} is written {spelling!r} on {where}. "
                    "Spell them alike, or give them names that differ by more than letter case."
                )
            examples.append(example)
        except InputError as error:
            problems.append(f"{path}, line {line}: {error}")
    if len(problems) > _PROBLEMS_SHOWN:
        problems[_PROBLEMS_SHOWN:] = [f"and {len(problems) - _PROBLEMS_SHOWN:,} more bad rows."]
    if problems:
        raise InputError("\n".join(problems))
    return examples


def _label(row: dict[str, str]) -> str:
    if label := " ".join(row.get("label", "").split()):
        return unicodedata.normalize("NFC", label)
    raise InputError("the label is missing. Give one, such as no_relation, or remove the row.")


def _split(row: dict[str, str], file_split: str) -> str:
    written = row.get("split", "").strip()
    split = _SPLIT_NAMES.get(written.lower())
    if split is None:
        raise InputError(f"the split is {written!r}. Write train, dev or test.")
    if file_split and split != file_split:
        raise InputError(f"a {split} row stands in the {file_split} file. Move it, or correct it.")
    return split


def _sentence(row: dict[str, str]) -> Sentence:
    text = row.get("text", "")
    if not text.strip():
        raise InputError("the text is missing. Give one, or remove the row.")
    if MARKER.search(text):
        return Sentence.from_marked(text)
    return Sentence.from_spans(text, _find(row, "subject"), _find(row, "object"))


def _find(row: dict[str, str], role: str) -> Span:
    text, mention = row["text"], row.get(role, "").strip()
    if not mention:
        raise InputError(
            f"no {role} is given. Mark the entities in the text as <e1>…</e1> and <e2>…</e2>, "
            "or fill the columns subject and object."
        )
    if offset := row.get(f"{role}_start", "").strip():
        # A column with empty cells comes out of pandas as 12.0.
        whole = re.fullmatch(r"(\d{1,9})(?:[.,]0+)?", offset)
        if not whole or not text.startswith(mention, start := int(whole[1])):
            raise InputError(
                f"{role}_start is {offset}, but {mention!r} does not start there. "
                "Count characters from 0."
            )
        return start, start + len(mention)
    starts = list(_occurrences(text, mention))
    # "art" occurs once in "the art of the party".
    words = [s for s in starts if not _inside_word(text, s, s + len(mention))] or starts
    if not words:
        raise InputError(f"the {role} {mention!r} is not in the text. Copy it exactly.")
    if len(words) > 1:
        raise InputError(
            f"the {role} {mention!r} occurs {len(words)} times. Say which one is meant in the "
            f"column {role}_start, such as {words[0]} or {words[1]}."
        )
    return words[0], words[0] + len(mention)


def _occurrences(text: str, mention: str) -> Iterator[int]:
    start = -1
    while (start := text.find(mention, start + 1)) >= 0:
        yield start


def _inside_word(text: str, start: int, end: int) -> bool:
    return text[max(start - 1, 0) : start].isalnum() or text[end : end + 1].isalnum()
