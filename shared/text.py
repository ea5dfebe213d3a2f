"""Reading a user's text file. Nothing is guessed: it is UTF-8 unless it, or its user, says so."""

import codecs
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bs4.dammit import EncodingDetector
from xopen import xopen

from recli.shared.errors import InputError

MAX_FILE_BYTES = 1 << 30
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError)
STANDARD_INPUT = Path("-")
CHUNK = 1 << 20

_NAME_THE_ENCODING = (
    "If the file is in another encoding, name it, as in --encoding cp1252 (Western European), "
    "cp1251 (Cyrillic), gbk (Chinese) or utf-16-le. Otherwise mend that line."
)


def cannot_read(path: object, error: Exception) -> InputError:
    if reason := getattr(error, "strerror", None):
        return InputError(f"Cannot read {path}: {reason}. Check the path.")
    return InputError(f"{path} is cut short or damaged ({error}). Copy or download it again.")


def storable(name: object) -> str:
    """A file's name as text, which its bytes need not be."""
    return os.fsencode(str(name)).decode(errors="replace")


def chosen_encoding(given: object) -> str:
    """What --encoding says, in Python's own spelling."""
    try:
        "a".encode(str(given))  # refuses codecs such as base64, too
    except LookupError, ValueError:
        raise InputError(
            f"{given!r} is not a text encoding. Give one that Python knows, such as cp1252 or gbk."
        ) from None
    return codecs.lookup(str(given)).name


def decoded_lines(
    name: object,
    stream: Any,
    encoding: str | None,
    longest: int = -1,
    remedy: str = _NAME_THE_ENCODING,
) -> Iterator[str]:
    """Lines with their own ends. One of more than `longest` characters comes in pieces."""
    marked = EncodingDetector.strip_byte_order_mark(stream.peek(4)[:4])[1]
    codec = marked if marked and encoding in (None, "utf-16", "utf-32") else encoding or "utf-8"
    if marked == "utf-8":
        stream.read(len(codecs.BOM_UTF8))
    text, number = io.TextIOWrapper(stream, codec, newline=""), 1
    try:
        line = text.readline(longest).removeprefix("\ufeff")
        if line.count("\0") > len(line) // 4 or line.startswith("PK\3\4"):
            raise InputError(f"{name}, line 1 is not text in {codec.upper()}. {remedy}")
        while line:
            yield line
            number += line[-1] in "\r\n"
            line = text.readline(longest)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):  # it holds the bytes since the last whole line
            before = error.object[: error.start].decode(codec, "ignore")
            number += len(re.findall(r"\r\n?|\n", before))
        raise InputError(f"{name}, line {number} is not {codec.upper()}. {remedy}") from None


@dataclass(frozen=True)
class TextFile:
    """A file within the limit of size, plain or compressed. Each reading starts at its top."""

    path: Path
    name: str  # for messages
    encoding: str | None
    line_count: int
    remedy: str  # for bytes that cannot be decoded

    def __str__(self) -> str:
        return self.name

    @classmethod
    def open(
        cls, path: Path, encoding: str | None, name: str = "", remedy: str = _NAME_THE_ENCODING
    ) -> TextFile:
        name, size, lines = name or storable(path), 0, 0
        with _unpacked(path, name) as stream:
            while chunk := stream.read(CHUNK):
                size, lines = size + len(chunk), lines + (chunk.count(b"\n") or chunk.count(b"\r"))
                if size > MAX_FILE_BYTES:
                    raise InputError(f"{name} is larger than the limit of 1 GiB. Use a part of it.")
        return cls(path, name, encoding, lines, remedy)

    def lines(self, longest: int = -1) -> Iterator[str]:
        with _unpacked(self.path, self.name) as stream:
            yield from decoded_lines(self, stream, self.encoding, longest, self.remedy)

    def chunks(self) -> Iterator[str]:
        """The text in pieces of a megabyte or two, however long its lines are."""
        pieces, size = [], 0
        for piece in self.lines(CHUNK):
            pieces.append(piece)
            if (size := size + len(piece)) >= CHUNK:
                yield "".join(pieces)
                pieces, size = [], 0
        yield "".join(pieces)

    def text(self) -> str:
        return "".join(self.chunks())


@contextmanager
def _unpacked(path: Path, name: str) -> Iterator[Any]:
    try:
        with path.open("rb") as file, xopen(file, "rb", threads=0) as stream:
            yield stream
    except UNREADABLE as error:
        raise cannot_read(name, error) from error


@contextmanager
def rereadable(path: Path) -> Iterator[tuple[Path, str]]:
    """A path and its name for messages. Standard input or a pipe is copied to a file first."""
    if path != STANDARD_INPUT and not path.is_fifo():
        yield path, storable(path)
        return
    with tempfile.NamedTemporaryFile(prefix="recli-input-") as copy:
        if path == STANDARD_INPUT:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield Path(copy.name), "standard input" if path == STANDARD_INPUT else storable(path)


def read_text(path: Path, encoding: str | None = None, remedy: str = _NAME_THE_ENCODING) -> str:
    with rereadable(path) as (readable, name):
        text = TextFile.open(readable, encoding, name, remedy).text()
    if (at := text.find("\0")) >= 0:
        line = len(lines_of(text[:at]))
        raise InputError(f"{name}, line {line} has a NUL, which is not text. Remove it.")
    return text


def lines_of(text: str) -> list[str]:
    """`splitlines` would also cut at characters that a word can hold."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
