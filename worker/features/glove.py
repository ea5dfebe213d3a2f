"""Static word vectors from a GloVe or word2vec text file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from xopen import xopen

from shared.datasets.text import UNREADABLE
from shared.errors import InputError
from worker.training.features import TokenVectors


def look_up(words: Sequence[str], path: Path) -> TokenVectors:
    """Each word's vector as written, else in lower case, else row 0, which is all zeros."""
    distinct = set(words)
    width, found = _read(path, distinct | {word.lower() for word in distinct})
    if not found:
        raise InputError(f"{path} has no vector for any word of the dataset. Use another file.")
    row_of = {word: row for row, word in enumerate(found, 1)}
    rows = [row_of.get(word) or row_of.get(word.lower(), 0) for word in words]
    return TokenVectors(np.stack([np.zeros(width, np.float32), *found.values()]), np.array(rows))


def _read(path: Path, wanted: set[str]) -> tuple[int, dict[str, np.ndarray]]:
    width, number = 0, 0
    found: dict[str, np.ndarray] = {}
    try:
        with xopen(path, encoding="utf-8-sig", threads=0) as file:
            for number, line in enumerate(file, 1):  # noqa: B007 (the error names it)
                head = line.split(None, 1)
                if not head or (not width and _is_word2vec_header(line)):
                    continue
                width = width or len(line.split()) - 1
                if head[0] in wanted and head[0] not in found:
                    vector = _vector(line.split()[1:], width)
                    if vector is not None:
                        found[head[0]] = vector
    except (ValueError, *UNREADABLE) as error:
        raise InputError(
            f"{path}, line {number or 1}: cannot read the word vectors ({error}). Each line needs "
            "a word and its numbers, in UTF-8. Download the file again, or save it as text."
        ) from error
    return width, found


def _is_word2vec_header(line: str) -> bool:
    fields = line.split()
    return len(fields) == 2 and all(map(str.isdigit, fields))


def _vector(fields: list[str], width: int) -> np.ndarray | None:
    # GloVe's larger files have a few entries with spaces in them, such as ". . .".
    if len(fields) > width and not fields[0].lstrip("-")[:1].isdigit():
        return None
    vector = np.array(fields, dtype=np.float32)
    if not width or len(vector) != width or not np.isfinite(vector).all():
        raise ValueError(f"expected {width or 'some'} finite numbers")
    return vector
