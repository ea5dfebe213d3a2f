"""One annotator's work on one text, as a format's reader gives it."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from recli.shared.datasets.example import Span
from recli.shared.datasets.formats.offsets import cuts_word
from recli.shared.errors import InputError

NOT_ANNOTATED = "not annotated"
_SPACING = re.compile(r"\s+|\\[nrt]")  # tools collapse it in a quote, or escape it


class Mark(NamedTuple):
    fragments: Sequence[Span]
    type: str
    quote: str | None = None  # what the file says that the offsets give
    id: str = ""
    is_implied: bool = False  # only a relation names it


class Link(NamedTuple):
    source: Hashable  # a key of the draft's marks
    target: Hashable
    label: str
    is_directed: bool = True


@dataclass
class Draft:
    text: str
    name: str = ""
    marks: dict[Hashable, Mark] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    sentences: list[Span] | None = None
    left_out: str = ""  # why it is no annotation, if it is none
    is_curated: bool = False
    stands_alone: bool = False  # another record with its text is a copy, and no second opinion
    unread: Counter[str] = field(default_factory=Counter)  # other kinds of annotation

    def add(self, key: Hashable, mark: Mark) -> None:
        if key in self.marks:
            raise InputError(f"two entities have the id {key}. Change one.")
        self.marks[key] = mark


Counting = Callable[[str], Callable[[int], int]]  # given a text, what moves an offset to its place


def code_points(_: str) -> Callable[[int], int]:
    return lambda offset: offset


def _with_widths(width: Callable[[str], int], first: int = 0) -> Counting:
    def counting(text: str) -> Callable[[int], int]:
        starts = list(accumulate(map(width, text), initial=first))
        return lambda offset: bisect_left(starts, offset) if offset >= 0 else offset

    return counting


utf16 = _with_widths(lambda letter: 1 + (letter > "\uffff"))
# Git and editors change a text's line ends after it has been annotated.
USUAL = (
    code_points,
    utf16,
    _with_widths(lambda letter: letter != "\r"),
    _with_widths(lambda letter: 1 + (letter == "\n")),
    _with_widths(lambda _: 1, first=1),  # a byte order mark has been counted
)


def place_marks(draft: Draft, countings: Sequence[Counting] = USUAL) -> Draft:
    """Moves its offsets to code points, by the first way of counting that fits best."""
    tried = []
    for counting in countings:
        moved = counting(draft.text)
        marks = {
            key: mark._replace(fragments=[(moved(a), moved(b)) for a, b in mark.fragments])
            for key, mark in draft.marks.items()
        }
        misfits = [key for key, mark in marks.items() if not _fits(draft.text, mark)]
        unquoted = (mark for mark in marks.values() if mark.quote is None)
        odd = sum(_is_odd(draft.text, span) for mark in unquoted for span in mark.fragments)
        tried.append((misfits, odd, marks))
        if not (misfits or odd):
            break
    misfits, _, marks = min(tried, key=lambda own: (len(own[0]), own[1]))
    if misfits:
        raise _misfit(draft.text, key := misfits[0], draft.marks[key], marks[key])
    draft.marks = marks
    return draft


def _shown(text: str, mark: Mark) -> str:
    return " ".join(text[start:end] for start, end in mark.fragments)


def _is_within(text: str, mark: Mark) -> bool:
    return all(0 <= start <= end <= len(text) for start, end in mark.fragments)


def _fits(text: str, mark: Mark) -> bool:
    return _is_within(text, mark) and (
        mark.quote is None or _SPACING.sub("", _shown(text, mark)) == _SPACING.sub("", mark.quote)
    )


def _is_odd(text: str, span: Span) -> bool:
    mention = text[slice(*span)]
    return mention != mention.strip() or cuts_word(text, span)


def _misfit(text: str, key: Hashable, written: Mark, placed: Mark) -> InputError:
    name = f"the entity {key}" if isinstance(key, str) else "an entity"
    at = f"{written.fragments[0][0]} to {written.fragments[-1][1]}"
    problem = f"{name} runs from {at}, and the text has {len(text):,} characters"
    if _is_within(text, placed):
        problem = f"{name} has {written.quote!r} at {at}, where the text has "
        problem += repr(_shown(text, placed)[:200])
    return InputError(f"{problem}. Use the text that was annotated, or correct the offsets.")
