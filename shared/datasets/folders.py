"""Which of a folder's files are the dataset. Each one is read, refused or listed as not read."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from recli.shared.datasets.example import SPLIT_NAMES, SPLITS
from recli.shared.errors import InputError
from recli.shared.text import storable

log = logging.getLogger("recli")

COMPRESSED = r"(\.(gz|bz2|xz))?"
_READABLE = re.compile(
    rf".*\.(csv|tsv|txt|jsonl|ndjson|json|xlsx|parquet){COMPRESSED}", re.IGNORECASE
)
_OTHER_DATA = re.compile(rf".*\.(arrow|feather|xls|xlsm|ods|zip|conll){COMPRESSED}", re.I)
_PROSE = re.compile(r"(read.?me|licen[cs]e|copying|change(s|log)|citation)[^.]*(\.txt)?", re.I)
_ABOUT_DATA = re.compile(
    r"label|relation|class|2id|id2|2name|read.?me|note|guide|instruction|legend|info|about|meta|"
    r"stat|summary|codebook|schema",
    re.IGNORECASE,
)
_PART = re.compile(r"(part|shard|chunk|of|[\W\d_])+")
_LISTED = 10


def split_named(name: str) -> str:
    """The split among a name's words, as in `wiki80_val` and `TestSet`. Empty if it has none."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    words = (re.sub(r"(?<=.)(set|data|file)$", "", word) for word in re.findall("[a-z]+", spaced))
    found = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    if len(found) > 1:
        raise InputError(f"The name {name} has two splits in it. Rename it.")
    return "".join(found)


def looks_like_data(name: str, rows: Sequence[Sequence[str]]) -> bool:
    """For a table with no known header: whether most rows have a sentence among several cells.

    A label map can have descriptions, so one that is named like that does not count.
    """

    def is_sentence(cell: str) -> bool:
        return len(cell.split()) >= 4 or "</" in cell or (len(cell) >= 8 and not cell.isascii())

    filled = [own for row in rows if (own := [cell for cell in row if cell.strip()])]
    with_sentence = sum(len(row) > 1 and any(map(is_sentence, row)) for row in filled)
    return 2 * with_sentence >= len(filled) > 0 and not _ABOUT_DATA.search(name)


def files_in(
    folder: Path, holds_examples: Callable[[Path], bool], needs_splits: bool
) -> list[tuple[str, Path]]:
    """Each file with its split. Without `needs_splits`, a file's name need not say one."""
    by_split, not_read = defaultdict(list), []
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$", "__MACOSX")):  # the second is Excel's lock
            continue
        if not _is_data(path, holds_examples):
            not_read.append(storable(path.name))
        elif path.is_dir():
            raise InputError(
                f"{path} is a folder with data in it, and only files are read. Move its files "
                f"into {folder}, or move it out."
            )
        elif not _READABLE.fullmatch(path.name):
            raise InputError(f"{path} is not a CSV, xlsx or JSON file. Convert it, or move it out.")
        elif (split := split_named(stem_of(path))) or not needs_splits:
            by_split[split].append(path)
        else:
            raise InputError(
                f"{path} looks like data, but its name gives no split. Put train, dev or test in "
                "its name, or move it out of the folder. To have one file split, name that file."
            )
    say_not_read(storable(folder), not_read)
    if needs_splits:
        _check_splits(folder, by_split)
    elif not by_split:
        raise InputError(f"{folder} has no file of examples. Name a CSV, xlsx or JSON file.")
    return [(split, path) for split in (*SPLITS, "") for path in by_split[split]]


def say_not_read(folder: str, names: Sequence[str]) -> None:
    if names:
        more = f" and {len(names) - _LISTED} more" if names[_LISTED:] else ""
        log.warning("Not read, in %s: %s%s.", folder, ", ".join(names[:_LISTED]), more)


def stem_of(path: Path) -> str:
    return re.sub(rf"(?i)\.\w+{COMPRESSED}$", "", path.name)


def _is_data(path: Path, holds_examples: Callable[[Path], bool]) -> bool:
    if path.is_dir():
        files = (file for file in path.iterdir() if file.is_file() and file.name[0] != ".")
        return any(_is_data(file, holds_examples) for file in files)
    if _PROSE.fullmatch(path.name) and not split_named(stem_of(path)):
        return False
    if not _READABLE.fullmatch(path.name):
        return stem_of(path).lower() in SPLIT_NAMES or bool(_OTHER_DATA.fullmatch(path.name))
    is_table = not re.search(r"(?i)\.(txt|json)\b", path.name)
    has_split = bool(split_named(stem_of(path)))
    return stem_of(path).lower() in SPLIT_NAMES or (has_split and is_table) or holds_examples(path)


def _check_splits(folder: Path, by_split: dict[str, list[Path]]) -> None:
    """A split may be in numbered parts. Any other two files could be copies of each other."""
    for split, (first, *others) in by_split.items():
        for other in others:
            one, two = (_PART.sub("", stem_of(path).lower()) for path in (first, other))
            is_copy = re.search(r"\(\d+\)", first.name + other.name)
            if one != two or is_copy or stem_of(first).lower() == stem_of(other).lower():
                raise InputError(
                    f"{first} and {other} are both the {split} split. Move one out, or to read "
                    f"both, name them {split}_part1 and {split}_part2."
                )
    for split in ("train", "test"):
        if split not in by_split:
            raise InputError(
                f"{folder} has no {split} file, such as {split}.csv or {split}.jsonl. "
                "Add one, or name a single file to have it split."
            )
