"""A GloVe or word2vec text file: the one reader for checking, training and predicting."""

import codecs
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from xopen import xopen

from recli.shared.errors import InputError
from recli.shared.text import UNREADABLE, cannot_read

_IN_NUMBERS = b"0123456789.eE+-"
_WIDTH_FROM_LINES = 20


@dataclass(frozen=True)
class VectorFile:
    """Words stay bytes, so that one which is not UTF-8 is merely never looked up."""

    path: Path
    width: int
    promised: int | None  # the number of words in word2vec's header

    @classmethod
    def open(cls, path: Path) -> VectorFile:
        top = [line.split() for _, line in islice(_lines(path), _WIDTH_FROM_LINES)]
        if len(top) > 1 and len(top[0]) == 2 and all(map(bytes.isdigit, top[0])):
            return cls(path, int(top[0][1]), int(top[0][0]))
        widths = [len(fields) - 1 for fields in top]
        if not (width := max(widths, key=widths.count, default=0)):
            raise InputError(f"{path} has no word vectors. Each line needs a word and its numbers.")
        return cls(path, width, None)

    def entries(self) -> Iterator[tuple[bytes, bytes]]:
        """Each word and its numbers. Only ASCII spaces part them: a word may hold any other."""
        count, gaps = 0, b" " * (self.width - 1)
        for number, line in islice(_lines(self.path), self.promised is not None, None):
            count += 1
            word, _, numbers = line.rstrip().partition(b" ")
            if numbers.translate(None, _IN_NUMBERS) != gaps or not numbers:
                fields = line.rsplit(None, self.width)
                # GloVe's larger files have words with spaces in them, and one word may be a space.
                word = fields.pop(0).strip() if len(fields) > self.width else b""
                numbers = b" ".join(fields)
                if numbers.translate(None, _IN_NUMBERS) != gaps or not (word or line[:1].isspace()):
                    raise self._damaged(f"line {number} needs a word and {self.width} numbers")
            yield word if word.isascii() else _composed(word), numbers
        if count < (self.promised or 0):
            raise self._damaged(f"it has {count:,} of the {self.promised:,} words that it promises")

    def read(self, words: Iterable[str] | None = None) -> dict[str, bytes]:
        """The numbers of `words`, or of all. The whole file is checked either way."""
        wanted = None if words is None else {word.encode() for word in words}
        found: dict[str, bytes] = {}
        for word, numbers in self.entries():
            if wanted is None or word in wanted:
                found.setdefault(word.decode(errors="surrogateescape"), numbers)
        return found

    def vector(self, word: str, numbers: bytes) -> np.ndarray:
        try:
            with np.errstate(over="raise"):
                return np.asarray_chkfinite(np.array(numbers.split(), dtype=np.float32))
        except ValueError, FloatingPointError:
            raise self._damaged(f"the word {word!r} needs {self.width} finite numbers") from None

    def _damaged(self, problem: str) -> InputError:
        return InputError(
            f"{self.path} is cut short or damaged: {problem}. Copy or download it again. "
            "word2vec's binary files must be saved as text."
        )


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with xopen(path, "rb", threads=0) as file:
            lines = chain(file.readline().removeprefix(codecs.BOM_UTF8).splitlines(True), file)
            yield from ((n, line) for n, line in enumerate(lines, 1) if line and not line.isspace())
    except UNREADABLE as error:
        raise cannot_read(path, error) from error


def _composed(word: bytes) -> bytes:
    text = word.decode(errors="surrogateescape")
    return unicodedata.normalize("NFC", text).encode(errors="surrogateescape")
