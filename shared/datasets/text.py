"""Reading a user's text file."""

from pathlib import Path

import charset_normalizer

from shared.errors import InputError

MAX_FILE_BYTES = 1 << 30


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of 1 GiB. Use a sample of it.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    # Left to choose among all code pages, the library takes Western accents for other letters.
    match = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=1
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 text "
            "(in a spreadsheet program: CSV UTF-8)."
        )
    return str(match)
