"""Which of a path's files come from an annotation tool, and from which."""

import os
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from recli.shared.datasets.annotated.doccano import doccano_drafts
from recli.shared.datasets.annotated.drafts import Draft
from recli.shared.datasets.annotated.label_studio import label_studio_drafts
from recli.shared.datasets.annotated.prodigy import prodigy_drafts
from recli.shared.datasets.annotated.tokenised import crossre_drafts, dygie_drafts, spert_drafts
from recli.shared.datasets.annotated.webanno import BEGINNING
from recli.shared.datasets.formats.json_input import json_items
from recli.shared.datasets.formats.json_view import is_parquet, parquet_as_json
from recli.shared.datasets.formats.rows import reader_of
from recli.shared.datasets.formats.workbook import is_workbook
from recli.shared.errors import InputError
from recli.shared.text import MAX_FILE_BYTES, UNREADABLE, TextFile, cannot_read, storable

BRAT, WEBANNO = "brat", "WebAnno TSV"
FROM_JSON: dict[str, Callable[[object], list[Draft]]] = {
    "Label Studio": label_studio_drafts,
    "doccano": doccano_drafts,
    "Prodigy": prodigy_drafts,
    "SpERT": spert_drafts,
    "DyGIE": dygie_drafts,
    "CrossRE": crossre_drafts,
}
_MOST_MEMBERS, _RECORDS_TRIED, _HEAD = 500_000, 20, 100_000
_ARCHIVE = re.compile(r".*\.(zip|tar|tgz|tar\.(gz|bz2|xz))", re.IGNORECASE).fullmatch
_WORTH_A_LOOK = re.compile(r"(?i)\.(json|jsonl|ndjson|tsv|txt|xml|parquet|pubtator)\b").search
_OF_CONCEPTS = {
    "PubTator": re.compile(r"\s*\w+\|t\|.*\s+\w+\|a\|").match,
    "BioC": re.compile(r"\s*<[^\0]{0,999}<collection[^\0]*<passage").match,
}


@dataclass(frozen=True)
class Source:
    path: Path
    name: str  # for messages
    short: Path  # its place in its folder or archive, or else its name
    layout: str


@dataclass(frozen=True)
class Sources:
    sources: list[Source]
    others: list[Source]  # the files that have no annotations


def find_annotated(path: Path, name: str, encoding: str | None, stack: ExitStack) -> Sources | None:
    """`None` for any other data. An archive stays unpacked until the `stack` closes."""
    if path.is_file() and _is_archive(path):
        if found := find_annotated(_unpacked(path, name, stack), name, encoding, stack):
            return found
        raise InputError(
            f"{name} holds no export of an annotation tool. To read a table in it, unpack it."
        )
    if not path.is_dir():
        layout = layout_of(path, name, encoding)
        return Sources([Source(path, name, Path(Path(name).name), layout)], []) if layout else None
    found = Sources([], [])
    for file in files_in_tree(path):
        within = file.relative_to(path)
        if _is_table_of_a_split(within) and not layout_of(file, name, encoding, refuses=False):
            return None  # the folder's own dataset, beside which raw exports may lie
        if file.suffix.lower() == ".txt" and file.with_suffix(".ann").exists():
            continue
        shown, layout = f"{name}/{storable(within)}", ""
        if file.suffix == ".ann" or _WORTH_A_LOOK(file.name):
            layout = layout_of(file, shown, encoding)
        (found.sources if layout else found.others).append(Source(file, shown, within, layout))
    return found if found.sources else None


def layout_of(path: Path, name: str, encoding: str | None, refuses: bool = True) -> str:
    """Empty if it is none of an annotation tool's. `refuses` those that recli cannot use."""
    if path.suffix == ".ann":
        return BRAT
    head, records = "", list[object]()
    with suppress(InputError), ExitStack() as stack:  # reading it will say what is wrong
        if is_parquet(path):
            path = stack.enter_context(parquet_as_json(path, name, _RECORDS_TRIED))
        file = TextFile(path, name, encoding, 0, "")
        head = "".join(islice(file.lines(_HEAD), 30)).lstrip()
        if head.startswith(BEGINNING):
            return WEBANNO
        if head[:1] in ("[", "{") and not reader_of(head):
            for _, item in islice(json_items(file), _RECORDS_TRIED):
                with suppress(InputError):
                    records.append(item())
    layouts = [_json_layout(record) for record in records if isinstance(record, dict)]
    layouts += [layout for layout, begins in _OF_CONCEPTS.items() if begins(head)]
    layout = next(filter(None, layouts), "")
    if layout in FROM_JSON or not (layout and refuses):
        return layout if layout in FROM_JSON else ""
    if layout == "JSON-MIN":
        raise InputError(
            f"{name} is Label Studio's JSON-MIN, which has no relations. Export it as JSON."
        )
    raise InputError(
        f"{name} is in the format of {layout}, which relates concepts across a whole document. "
        "recli relates two mentions in a sentence or a few. Convert it to a table of such pairs."
    )


def _json_layout(record: dict[str, Any]) -> str:
    def has(*keys: str) -> bool:
        return all(isinstance(record.get(key), list) for key in keys)

    is_row = any(isinstance(record.get(key), str) for key in ("label", "relation"))
    if "vertexSet" in record:
        return "DocRED"
    if has("passages") or (has("documents") and "passages" in str(record["documents"][:1])):
        return "BioC"
    if isinstance(record.get("data"), dict) and (has("annotations") or has("completions")):
        return "Label Studio"
    if record.get("_view_id") == "relations" or (has("relations") and "answer" in record):
        return "Prodigy"
    if is_row:
        return ""
    if isinstance(record.get("data"), dict) and has("predictions"):
        return "Label Studio"
    if "annotation_id" in record and "annotator" in record:
        return "JSON-MIN"
    by_keys = {
        "SpERT": has("tokens", "entities", "relations"),
        "DyGIE": has("sentences", "ner") or has("sentences", "relations"),
        "CrossRE": has("sentence", "ner"),
        "doccano": has("entities", "relations"),
        "Prodigy": has("relations") and "head_span" in str(record["relations"][:1]),
    }
    return next((layout for layout, fits in by_keys.items() if fits), "")


def _is_table_of_a_split(within: Path) -> bool:
    return bool(re.fullmatch(r"(?i)train(ing)?\.(csv|tsv|jsonl?|xlsx|parquet)\b.*", str(within)))


def files_in_tree(folder: Path) -> Iterator[Path]:
    for place, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        paths = (Path(place, name) for name in sorted(files) if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def _is_archive(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return bool(_ARCHIVE(path.name)) and path.suffix.lower() != ".zip"
    return not is_workbook(path)


def _unpacked(path: Path, name: str, stack: ExitStack) -> Path:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="recli-archive-")))
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                _check_sizes(name, (member.file_size for member in packed.infolist()))
                packed.extractall(folder)
        else:
            with tarfile.open(path) as tar:
                _check_sizes(name, (member.size for member in tar))
                tar.extractall(folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, RuntimeError, *UNREADABLE) as error:
        raise cannot_read(name, error) from error
    return folder


def _check_sizes(name: str, sizes: Iterator[int]) -> None:
    total = 0
    for number, size in enumerate(sizes):
        if (total := total + size) > MAX_FILE_BYTES or number >= _MOST_MEMBERS:
            raise InputError(
                f"{name} unpacks to more than the limit of 1 GiB or {_MOST_MEMBERS:,} files. "
                "Use a part of it."
            )
