"""The ways in which a text marks its subject and object."""

import re
from collections.abc import Sequence
from functools import cache

from shared.errors import InputError

Markers = tuple[str, ...]  # the subject's start and end, and then the object's

USUAL: Markers = ("<e1>", "</e1>", "<e2>", "</e2>")
_NAMES = (
    *(("e1", "e2"), ("s", "o"), ("subj", "obj"), ("subject", "object")),
    *(("head", "tail"), ("h", "t"), ("entity1", "entity2")),
)
_KNOWN = [
    *(
        tuple(f"{left}{slash}{name}{right}" for name in names for slash in ("", "/"))
        for names in _NAMES
        for left, right in ("<>", "[]")
    ),
    ("[E11]", "[E12]", "[E21]", "[E22]"),
    ("<<", ">>", "[[", "]]"),
]


def chosen_markers(given: object) -> list[str]:
    """What --markers says."""
    markers = [
        str(m).strip() for m in (given if isinstance(given, list) else str(given).split(","))
    ]
    if len(markers) != 4 or not all(markers) or {*markers[:2]} & {*markers[2:]}:
        raise InputError(
            f"markers cannot be {given!r}. Give the subject's start and end, and then the "
            "object's, which must differ from them, as in: {,},(,)"
        )
    return markers


def markers_in(text: str, chosen: Sequence[str] | None = None) -> Markers | None:
    """One of recli's own markers is a sign that the text is marked. Other kinds need all four."""
    own, lower = tuple(chosen or USUAL), text.lower()
    if any(marker.lower() in lower for marker in own):
        return own
    if chosen or not ("<" in text or "[" in text):
        return None
    return next((kind for kind in _KNOWN if all(m.lower() in lower for m in kind)), None)


def unmark(marked: str, markers: Markers) -> tuple[str, tuple[int, int], tuple[int, int]]:
    """The text without the markers, and the subject's and the object's span in it."""
    pieces = _pattern(markers).split(marked)
    found, length = [], 0
    for marker, before in zip(pieces[1::2], pieces[::2], strict=False):
        length += len(before)
        found.append((marker.lower(), length))
    spans = []
    for role, (start, end) in (("subject", markers[:2]), ("object", markers[2:])):
        own = [(marker, at) for marker, at in found if marker in (start.lower(), end.lower())]
        if [marker for marker, _ in own] != [start.lower(), end.lower()]:
            raise InputError(f"the text must mark the {role} exactly once, as {start}…{end}.")
        spans.append((own[0][1], own[1][1]))
    return "".join(pieces[::2]), spans[0], spans[1]


@cache
def _pattern(markers: Markers) -> re.Pattern[str]:
    longest_first = sorted(markers, key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first))})", re.IGNORECASE)
