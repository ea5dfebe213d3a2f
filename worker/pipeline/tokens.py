"""Small tokens that need no model: runs of letters, runs of digits, and any other sign."""

import unicodedata
from collections.abc import Container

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


def joint_at(text: str, at: int) -> str:
    """The two characters that meet there, with `a` for any letter and `0` for any digit."""
    return "".join("a" if c.isalpha() else "0" if c.isdigit() else c for c in text[at - 1 : at + 1])


def joined_spans(text: str, spans: list[Span], joints: Container[str]) -> list[Span]:
    """For each token, its span with those of the tokens that these joints hold it to."""
    words: list[list[Span]] = []
    for start, end in spans:
        if not (words and words[-1][-1][1] == start and joint_at(text, start) in joints):
            words.append([])
        words[-1].append((start, end))
    return [(word[0][0], word[-1][1]) for word in words for _ in word]


def words_at(text: str, spans: list[Span]) -> Words:
    words = (unicodedata.normalize("NFC", as_text(text[start:end])) for start, end in spans)
    spaces = (text[end : end + 1].isspace() for _, end in spans[:-1])
    return Words(tuple(BRACKETS.get(word, word) for word in words), (*spaces, False))
