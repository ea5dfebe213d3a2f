"""Static word vectors from a GloVe or word2vec text file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from xopen import xopen

from shared.datasets.text import UNREADABLE
from shared.errors import InputError
from worker.training.features import TokenVectors


class WordVectors:
    def __init__(self, path: Path, words: Sequence[str] | None = None) -> None:
        """Given `words`, it reads only their vectors, which is several times quicker."""
        wanted = None if words is None else {*words, *map(str.lower, set(words))}
        self._width, self._found = _read(path, wanted)

    def look_up(self, words: Sequence[str]) -> TokenVectors:
        """Each word's vector as written, else in lower case, else row 0, which is all zeros."""
        forms = {word: word if word in self._found else word.lower() for word in words}
        used = [form for form in dict.fromkeys(forms.values()) if form in self._found]
        row_of = {form: row for row, form in enumerate(used, 1)}
        vectors = [np.zeros(self._width, np.float32), *(self._found[form] for form in used)]
        return TokenVectors(np.stack(vectors), np.array([row_of.get(forms[w], 0) for w in words]))


def look_up(words: Sequence[str], path: Path) -> TokenVectors:
    found = WordVectors(path, words).look_up(words)
    if not found.rows.any():
        raise InputError(f"{path} has no vector for any word of the dataset. Use another file.")
    return found


def _read(path: Path, wanted: set[str] | None) -> tuple[int, dict[str, np.ndarray]]:
    width, number = 0, 0
    found: dict[str, np.ndarray] = {}
    try:
        with xopen(path, encoding="utf-8-sig", threads=0) as file:
            for number, line in enumerate(file, 1):  # noqa: B007 (the error names it)
                head = line.split(None, 1)
                if not head or (not width and _is_word2vec_header(line)):
                    continue
                width = width or len(line.split()) - 1
                if (wanted is None or head[0] in wanted) and head[0] not in found:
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
