"""Reading a user's text file."""

import lzma
import zlib
from pathlib import Path

from bs4.dammit import UnicodeDammit
from xopen import xopen

from shared.errors import InputError

MAX_FILE_BYTES = 1 << 30
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError)
_ENCODINGS = (None, "utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be", "cp1252")


def cannot_read(path: Path, error: Exception) -> InputError:
    if reason := getattr(error, "strerror", None):
        return InputError(f"Cannot read {path}: {reason}. Check the path.")
    return InputError(f"{path} is cut short or damaged ({error}). Copy or download it again.")


def read_text(path: Path) -> str:
    """The file may be compressed."""
    too_large = InputError(f"{path} is larger than the limit of 1 GiB. Use a sample of it.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large
        with xopen(path, "rb", threads=0) as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except UNREADABLE as error:
        raise cannot_read(path, error) from error
    if len(content) > MAX_FILE_BYTES:
        raise too_large
    # A byte order mark decides, and then this order. Statistical guessing misreads valid UTF-8.
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup
    if text is None or "\0" in text or decoded.original_encoding not in _ENCODINGS:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 text "
            "(in a spreadsheet program: CSV UTF-8, or xlsx)."
        )
    return text


def lines_of(text: str) -> list[str]:
    """`splitlines` would also cut at characters that a word can hold."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
