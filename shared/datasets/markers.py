"""The ways in which a text marks its subject and object."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

from recli.shared.errors import InputError

Markers = tuple[str, ...]  # the subject's start and end, and then the object's
_Span = tuple[int, int]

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
_ROLES = ("subject", "object")
_MOST_SIGNS = 30  # of one kind in a text; more would take long to tell from the markers
_FAR_WORDS = 3  # a sign that is further than this from a whole pair of markers is text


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


@cache
def are_tags(markers: Markers) -> bool:
    """Tags have names, as <e1> does. The others are bare signs, which a text can have too."""
    return all(any(map(str.isalnum, marker)) for marker in markers)


def markers_in(text: str, chosen: Sequence[str] | None = None) -> Markers | None:
    """One of recli's own markers is a sign that the text is marked. Other kinds need all four."""
    own, lower = tuple(chosen or USUAL), text.lower()
    if any(marker.lower() in lower for marker in own):
        return own
    if chosen or not ("<" in text or "[" in text):
        return None
    return next((kind for kind in _KNOWN if all(m.lower() in lower for m in kind)), None)


def settle_markers(texts: Sequence[str], chosen: Sequence[str] | None = None) -> Markers | None:
    """The markers that most of a file's texts have, with their inner spaces if most have those."""
    kinds = Counter(markers_in(text, chosen) for text in texts)
    if not (kind := max(kinds, key=lambda kind: (kinds[kind], bool(kind)), default=None)):
        return None
    spaced = (f"{kind[0]} ", f" {kind[1]}", f"{kind[2]} ", f" {kind[3]}")
    with_spaces = sum(all(marker in text for marker in spaced) for text in texts)
    return spaced if not are_tags(kind) and 2 * with_spaces > kinds[kind] else kind


def markers_of(text: str, chosen: Sequence[str] | None = None) -> Markers:
    """For a text that stands alone."""
    return settle_markers([text], chosen) or tuple(chosen or USUAL)


class _Pair(NamedTuple):
    """Where a mention's first marker begins and ends, and then its second."""

    before: int
    start: int
    end: int
    after: int


def unmark(
    marked: str, markers: Markers, mentions: tuple[str, str] = ("", "")
) -> tuple[str, _Span, _Span]:
    """The text without the markers, and the subject's and the object's span in it.

    `mentions` are those that columns give too. They settle which signs are the markers.
    """
    if are_tags(markers):
        one, other = _only_pairs(marked, markers)
    else:
        one, other = _likeliest_pairs(marked, markers, mentions)
    pieces, places, done, length = [], {}, 0, 0
    for start, end in sorted([one[:2], one[2:], other[:2], other[2:]]):
        pieces.append(marked[done:start])
        length += len(pieces[-1])
        places[start], done = length, end
    text = "".join(pieces) + marked[done:]
    return text, (places[one.before], places[one.end]), (places[other.before], places[other.end])


def _only_pairs(marked: str, markers: Markers) -> list[_Pair]:
    found: tuple[list[re.Match[str]], ...] = ([], [])
    for match in _any_of(markers).finditer(marked):
        found[(match.lastindex or 0) > 2].append(match)
    for role, own in enumerate(found):
        start, end = markers[2 * role].lower(), markers[2 * role + 1].lower()
        if len(own) != 2 or own[0][0].lower() != start or own[1][0].lower() != end:
            raise _not_once(markers, role)
    return [_Pair(*start.span(), *end.span()) for start, end in found]


@cache
def _any_of(markers: Markers) -> re.Pattern[str]:
    def unless_longer(marker: str) -> str:
        longer = (m for m in markers if m.startswith(marker) and m != marker)
        return "".join(f"(?!{re.escape(m)})" for m in longer) + f"({re.escape(marker)})"

    first = re.escape("".join({marker[0] for marker in markers}))  # spares most places a try
    return re.compile(f"(?=[{first}])(?:{'|'.join(map(unless_longer, markers))})", re.IGNORECASE)


def _not_once(markers: Markers, role: int) -> InputError:
    start, end = markers[2 * role : 2 * role + 2]
    return InputError(f"the text must mark the {_ROLES[role]} exactly once, as {start}…{end}.")


def _likeliest_pairs(
    marked: str, markers: Markers, mentions: tuple[str, str]
) -> tuple[_Pair, _Pair]:
    """Of all the ways to read the signs as four markers, the one that stands out."""
    choices = []
    for role, mention in enumerate(mentions):
        if not (pairs := _pairs(marked, *markers[2 * role : 2 * role + 2])):
            raise _not_once(markers, role)
        fitting = [p for p in pairs if mention and _is_mention(marked, p, mention, markers)]
        choices.append(fitting or [p for p in pairs if not _is_beaten(marked, p, pairs)])
    readings = [
        (one, other)
        for one, other in product(*choices)
        if all(a[1] <= b[0] for a, b in pairwise(sorted([one[:2], one[2:], other[:2], other[2:]])))
    ]
    if len(readings) == 1:
        return readings[0]
    role = int(len({one for one, _ in readings}) == 1)
    rivals = list(dict.fromkeys(repr(marked[r[role].start : r[role].end]) for r in readings))
    raise _ambiguous(f"the {_ROLES[role]} could be {' or '.join(rivals[:2])}" if rivals else "")


def _ambiguous(doubt: str) -> InputError:
    return InputError(
        f"the text has its markers' signs in it{doubt and ', so ' + doubt}. Mark this row's "
        "entities as <e1>…</e1> and <e2>…</e2> instead."
    )


def _pairs(marked: str, first: str, second: str) -> list[_Pair]:
    starts, ends = (
        [found.start() for found in re.finditer(f"(?={re.escape(marker)})", marked, re.IGNORECASE)]
        for marker in (first, second)
    )
    if max(len(starts), len(ends)) > _MOST_SIGNS:
        raise _ambiguous("")
    return [
        _Pair(start, start + len(first), end, end + len(second))
        for start, end in product(starts, ends)
        if start + len(first) <= end
    ]


def _is_mention(marked: str, pair: _Pair, mention: str, markers: Markers) -> bool:
    inside = marked[pair.start : pair.end].strip()
    return mention.strip() in (inside, _any_of(markers).sub("", inside))


def _is_beaten(marked: str, pair: _Pair, pairs: list[_Pair]) -> bool:
    """By a pair that lies far within it, or by one that adds the bracket that it lacks."""
    for other in pairs:
        if pair.start <= other.start and other.end <= pair.end:
            beyond = (marked[pair.start : other.before], marked[other.after : pair.end])
            if max(len(words.split()) for words in beyond) > _FAR_WORDS:
                return True
        elif (
            (other.start - pair.start, other.end - pair.end) in ((-1, 0), (0, 1))
            and _is_balanced(marked[other.start : other.end])
            and not _is_balanced(marked[pair.start : pair.end])
        ):
            return True
    return False


def _is_balanced(mention: str) -> bool:
    return all(mention.count(left) == mention.count(right) for left, right in ("[]", "()", "{}"))
