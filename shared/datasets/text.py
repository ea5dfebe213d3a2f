"""Reading a user's text file."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from shared.errors import InputError

MAX_FILE_BYTES = 1 << 30
_ENCODINGS = (None, "utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be", "cp1252")


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of 1 GiB. Use a sample of it.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    # A byte order mark decides, and then this order. Statistical guessing misreads valid UTF-8.
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup
    if text is None or "\0" in text or decoded.original_encoding not in _ENCODINGS:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 text "
            "(in a spreadsheet program: CSV UTF-8)."
        )
    return text
