"""Small tokens that need no model: runs of letters, runs of digits, and any other sign."""

import unicodedata

import regex

from recli.shared.datasets.example import Span, as_text
from recli.shared.datasets.formats.offsets import UNSPACED
from recli.shared.datasets.tokens import BRACKETS
from recli.worker.inputs.parses import Words

_ESCAPES = "|".join(BRACKETS)
_SIGN = r"[^\s\x1c-\x1f]\p{M}*"  # Python takes those four for white space too
_WORDS = regex.compile(
    rf"(?V1){_ESCAPES}|[\p{{L}}--{UNSPACED}][\p{{L}}\p{{M}}--{UNSPACED}]*|\d+|{_SIGN}"
)
_LETTERS = regex.compile(rf"{_ESCAPES}|{_SIGN}")


def token_spans(text: str, span: Span, by_letter: bool = False) -> list[Span]:
    return [found.span() for found in (_LETTERS if by_letter else _WORDS).finditer(text, *span)]


def words_at(text: str, spans: list[Span]) -> Words:
    words = (unicodedata.normalize("NFC", as_text(text[start:end])) for start, end in spans)
    spaces = (text[end : end + 1].isspace() for _, end in spans[:-1])
    return Words(tuple(BRACKETS.get(word, word) for word in words), (*spaces, False))
