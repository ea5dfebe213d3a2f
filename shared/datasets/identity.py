"""When two texts are the same sentence."""

import unicodedata


def _is_ignored(code: int) -> bool:
    """Punctuation, spaces, invisible characters, and accents that are typed for quotes."""
    category = unicodedata.category(chr(code))
    return category[0] in "PZ" or category in ("Cc", "Cf", "Sk")


class _Kept(dict[int, int | None]):
    def __missing__(self, code: int) -> int | None:
        return self.setdefault(code, None if _is_ignored(code) else code)


_IGNORED_ASCII = bytes(code for code in range(128) if _is_ignored(code))
# Turkish has an i without a dot, and its capital with one folds to an i and a loose dot.
_KEPT = _Kept({0x131: ord("i"), 0x307: None, 0xB4: None, 0xFE0F: None})


def identity_of(text: str) -> str:
    """Equal for texts that differ only in punctuation, letter case, spacing or character width."""
    if text.isascii():
        return text.encode().lower().translate(None, _IGNORED_ASCII).decode()
    folded = unicodedata.normalize("NFKD", text.replace("\xb4", "").casefold()).casefold()
    return folded.translate(_KEPT)
