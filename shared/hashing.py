"""Content hashes, which name datasets, artifacts, jobs and grids."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def content_key(*parts: object) -> str:
    """128 bits of the SHA-256 of JSON values."""
    return hashlib.sha256(_encode(parts).encode()).hexdigest()[:32]


def rows_key(rows: Iterable[object]) -> str:
    """`content_key(list(rows))`, without the list."""
    digest = hashlib.sha256(b"[[")
    for number, row in enumerate(rows):
        digest.update((("," if number else "") + _encode(row)).encode())
    digest.update(b"]]")
    return digest.hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
