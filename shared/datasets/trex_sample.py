"""The paper's sample of T-REx, drawn from its zip one member at a time."""

import heapq
import logging
import zipfile
from collections import defaultdict
from pathlib import Path

from filelock import FileLock

from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.example import Example
from recli.shared.datasets.files import read_examples
from recli.shared.datasets.formats.json_input import parse_json
from recli.shared.datasets.formats.trex import Documents
from recli.shared.datasets.records import Record
from recli.shared.datasets.writing import json_line
from recli.shared.errors import InputError
from recli.shared.hashing import content_key
from recli.shared.site import Site, make_folder
from recli.shared.text import CHUNK, MAX_FILE_BYTES, UNREADABLE, cannot_read

log = logging.getLogger("recli")

PER_RELATION = 1000
_VERSION = 2  # of the sampling


def is_trex_zip(path: Path) -> bool:
    """Any other zip is an annotation tool's."""
    if path.suffix.lower() != ".zip" or path.is_dir():
        return False
    try:
        with zipfile.ZipFile(path) as packed:
            if not (members := _members(packed)):
                return False
            with packed.open(members[0]) as first:
                return b'"sentences_boundaries"' in first.read(CHUNK)
    except (zipfile.BadZipFile, RuntimeError, *UNREADABLE) as error:
        raise cannot_read(path, error) from error


def _members(packed: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    files = (member for member in packed.infolist() if "__MACOSX" not in member.filename)
    return [member for member in files if member.filename.endswith(".json")]


def sample_trex(archive: Path, site: Site) -> Corpus:
    """Reading the whole zip takes a while, so its sample is kept in the cache, as a table."""
    try:
        with zipfile.ZipFile(archive) as packed:
            members = _members(packed)
            key = content_key(_VERSION, PER_RELATION, [(m.filename, m.CRC) for m in members])
            kept = make_folder(site.cache / "data" / "trex", "RECLI_CACHE") / f"{key}.jsonl"
            with FileLock(f"{kept}.lock"):
                if not kept.exists():
                    _save(_draw(archive, packed, members), kept)
    except (zipfile.BadZipFile, *UNREADABLE) as error:
        raise cannot_read(archive, error) from error
    return read_examples(kept)


def _draw(archive: Path, packed: zipfile.ZipFile, members: list[zipfile.ZipInfo]) -> list[Record]:
    """Each relation keeps the examples with the highest hashes, so their order does not matter."""
    heaps: dict[str, list[tuple[str, Record]]] = defaultdict(list)
    documents, chosen, bad = Documents(), set(), []
    for number, member in enumerate(members, 1):
        if member.file_size > MAX_FILE_BYTES:
            raise InputError(f"{archive}: {member.filename} is larger than the limit of 1 GiB.")
        log.info("Reading %s, file %d of %d", archive.name, number, len(members))
        name = f"{archive}/{member.filename}"
        if not isinstance(listed := parse_json(packed.read(member), name), list):
            raise InputError(f"{name} is not a list of T-REx's documents. Unpack the zip.")
        for where, read in documents.entries(listed):
            try:
                record = read()
            except InputError as error:
                bad.append(f"{name}, {where}: {error}")
                continue
            heap, rank = heaps[record.label], content_key(record.id)
            if rank not in chosen and (len(heap) < PER_RELATION or rank > heap[0][0]):
                chosen.add(rank)
                heapq.heappush(heap, (rank, record))
                if len(heap) > PER_RELATION:
                    chosen.remove(heapq.heappop(heap)[0])
    documents.say_what_is_left_out()
    if bad:
        log.info("%d more cannot be read, and are not drawn from. The first: %s", len(bad), bad[0])
    full = [heaps[label] for label in sorted(heaps) if len(heaps[label]) == PER_RELATION]
    if not full:
        raise InputError(
            f"No relation in {archive} has {PER_RELATION:,} examples, which the paper's sample "
            "takes of each. To use all of a small file, unpack it and name its JSON."
        )
    log.info("%d of %d relations have %d examples to sample.", len(full), len(heaps), PER_RELATION)
    return [record for heap in full for _, record in sorted(heap)]


def _save(records: list[Record], path: Path) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("w", encoding="utf-8") as file:
        for r in records:
            print(json_line(Example(r.id, r.sentence, r.label, "", r.entities)), file=file)
    partial.replace(path)
