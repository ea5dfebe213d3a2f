"""Content hashes, which name datasets, artifacts, jobs and grids."""

import hashlib
import json
from pathlib import Path


def content_key(*parts: object) -> str:
    """128 bits of the SHA-256 of JSON values."""
    encoded = json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()
    return hashlib.sha256(encoded).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
