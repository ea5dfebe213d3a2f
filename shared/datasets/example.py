"""Examples and their sentences."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any

from recli.shared.datasets.identity import identity_of
from recli.shared.datasets.markers import Markers, markers_of, unmark
from recli.shared.datasets.tokens import Tokens
from recli.shared.errors import InputError

SPLITS = ("train", "dev", "test")
SPLIT_NAMES = {
    **{split: split for split in SPLITS},
    **dict.fromkeys(("val", "valid", "validation", "development"), "dev"),
    "training": "train",
    "testing": "test",
}
MAX_SENTENCE_CHARACTERS = 10_000

Span = tuple[int, int]  # character offsets; the end is exclusive


# What can be special about a pair of an annotated corpus.
OUT_OF_REACH = "out_of_reach"  # a relation that no model is asked about
FURTHER_LABEL = "further_label"  # of the pair in the row before

NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # a NUL, or half a character


def as_text(written: str) -> str:
    """Of the same length, so that offsets hold."""
    return NOT_TEXT.sub("\ufffd", written)


def check_length(text: str) -> None:
    if len(text) > MAX_SENTENCE_CHARACTERS:
        raise InputError(
            f"the text has {len(text):,} characters, and the limit is "
            f"{MAX_SENTENCE_CHARACTERS:,}. Keep only the sentences around the two entities."
        )


@dataclass(frozen=True, slots=True)
class Sentence:
    """Unmarked text, and where its two entities are."""

    text: str
    subject: Span
    object: Span
    types: tuple[str, str] = ("", "")  # of the subject and the object, where the data gives them
    tokens: Tokens | None = None  # where the data gives them; `text` is their words, with spaces

    @classmethod
    def from_spans(cls, text: str, subject: Span, object: Span) -> Sentence:
        """Check the sentence, compose its accents, and trim white space from it and its spans."""
        check_length(text)
        bounds: list[int] = []
        for role, span in (("subject", subject), ("object", object)):
            bounds += trimmed(text, span)
            if bounds[-2] == bounds[-1]:
                raise InputError(f"the {role} is empty. Mark at least one character.")
        if text == text.strip() and unicodedata.is_normalized("NFC", text):
            return cls(text, (bounds[0], bounds[1]), (bounds[2], bounds[3]))
        tidy, moved = composed(text, [*trimmed(text, (0, len(text))), *bounds])
        a, b, c, d = (moved[bound] for bound in bounds)
        return cls(tidy, (a, b), (c, d))

    @classmethod
    def from_marked(cls, marked: str, markers: Markers | None = None) -> Sentence:
        return cls.from_spans(*unmark(marked, markers or markers_of(marked)))

    @classmethod
    def from_tokens(cls, tokens: Tokens, subject: Span, object: Span) -> Sentence:
        """Here the spans count tokens, from 0 and with exclusive ends."""
        starts = tokens.starts()
        spans = []
        for role, (start, end) in (("subject", subject), ("object", object)):
            if not 0 <= start < end <= len(tokens.words):
                raise InputError(
                    f"the {role} runs from token {start} to token {end - 1}, but the tokens are "
                    f"0 to {len(tokens.words) - 1}. Count from 0, with the start before the end."
                )
            spans.append((starts[start], starts[end] - 1))
        return replace(cls.from_spans(" ".join(tokens.words), *spans), tokens=tokens)

    @property
    def contents(self) -> tuple[Any, ...]:
        """All that it says, for hashing."""
        return self.text, self.subject, self.object, self.types, self.tokens

    @property
    def mentions(self) -> tuple[str, str]:
        return self.text[slice(*self.subject)], self.text[slice(*self.object)]

    @property
    def letters(self) -> str:
        return letters_of(self.text)

    @property
    def pair_identity(self) -> tuple[int, ...]:
        """Where its entities are, counted in the characters of its `identity_of`."""
        return tuple(len(identity_of(self.text[:at])) for at in (*self.subject, *self.object))


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    sentence: Sentence
    label: str
    split: str  # empty until the dataset is split
    entities: tuple[str, str] = ("", "")  # the subject's and the object's knowledge-graph ids
    document: str = ""  # the rows of one are split together
    where: str = field(default="", compare=False)  # its place in its file, for messages
    places: str = ""  # with folds, a digit for each: its place in `SPLITS`, or 3 for none
    status: str = ""  # `OUT_OF_REACH` or `FURTHER_LABEL`


def trimmed(text: str, span: Span) -> Span:
    """Without white space at either end."""
    written = text[slice(*span)]
    start = span[0] + len(written) - len(written.lstrip())
    return start, start + len(written.strip())


def composed(
    text: str, bounds: Iterable[int], tidy: Callable[[str], str] = str
) -> tuple[str, dict[int, int]]:
    """What lies within the bounds, with composed accents, and where each bound then is.

    It goes piece by piece, so that no two characters merge across an entity's boundary.
    """
    cuts = sorted({*bounds})
    pieces = [unicodedata.normalize("NFC", tidy(text[start:end])) for start, end in pairwise(cuts)]
    return "".join(pieces), dict(zip(cuts, accumulate(map(len, pieces), initial=0), strict=True))


def letters_of(text: str) -> str:
    """The text without white space, which is the same however it is cut into tokens."""
    return "".join(text.split())
