"""Finding a table's subject and object in its text, by their offsets or by their words."""

import unicodedata
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress

from recli.shared.datasets.example import Sentence, Span, check_length
from recli.shared.datasets.formats.offsets import Claim, cuts_word, spans_at
from recli.shared.errors import InputError

ROLES = ("subject", "object")


def claims_of(row: Mapping[str, str]) -> list[Claim]:
    """Of the entities that have an offset."""
    claims = []
    for role in ROLES:
        if offset := row.get(field := f"{role}_start", "").strip():
            claims.append(Claim(role, field, _whole(offset, field), None, row.get(role, "")))
    return claims


def _whole(offset: str, field: str) -> int:
    """A column with empty cells comes out of pandas as 12.0."""
    with suppress(ValueError):
        if 0 <= (number := float(offset.replace(",", "."))) < 1e9 and number.is_integer():
            return int(number)
    raise InputError(f"{field} is {offset!r}. Give a number of characters, from 0.")


def find_mentions(row: Mapping[str, str], takes_nearest: bool) -> Sentence:
    for role in ROLES:
        if not row.get(role, "").strip():
            raise InputError(
                f"no {role} is given. Mark the entities in the text as <e1>…</e1> and <e2>…</e2>, "
                "fill the columns subject and object, or see --markers and --column."
            )
    check_length(text := row["text"])
    if claims := claims_of(row):
        text, spans = _placed(text, claims)
    else:
        text, spans = unicodedata.normalize("NFC", text), []
    given = {claim.role: [span] for claim, span in zip(claims, spans, strict=True)}
    places = [given.get(role) or _occurrences(text, row[role].strip(), role) for role in ROLES]
    for role, own in zip(ROLES, places, strict=True):
        if len(own) > 1 and not takes_nearest:
            raise InputError(
                f"the {role} {row[role].strip()!r} occurs {len(own)} times. Say which one is meant "
                f"in the column {role}_start, such as {own[0][0]} or {own[1][0]}, or take the "
                "closest two with --mentions nearest."
            )
    return Sentence.from_spans(text, *_nearest(*places))


def _placed(text: str, claims: list[Claim]) -> tuple[str, list[Span]]:
    """A space in front of a text may belong to it, or to the separator before it."""
    try:
        return spans_at(text, claims)
    except InputError:
        if not text.startswith(" "):
            raise
        return spans_at(text.lstrip(" "), claims)


def _occurrences(text: str, mention: str, role: str) -> list[Span]:
    forms = dict.fromkeys(unicodedata.normalize(form, mention) for form in ("NFC", "NFD"))
    spans = []
    for form in forms:
        start = -1
        while (start := text.find(form, start + 1)) >= 0:
            spans.append((start, start + len(form)))
    if not spans:
        raise InputError(f"the {role} {mention!r} is not in the text. Copy it exactly.")
    # "art" occurs once in "the art of the party".
    return sorted([span for span in spans if not cuts_word(text, span)] or spans)


def _nearest(subjects: list[Span], objects: list[Span]) -> tuple[Span, Span]:
    """The closest two that do not overlap, and of equally close ones the first."""
    ends, apart = [end for _, end in objects], []
    for start, end in subjects:
        for at in (bisect_left(ends, start + 1) - 1, bisect_left(objects, (end, 0))):
            if 0 <= at < len(objects):
                gap = max(objects[at][0] - end, start - objects[at][1])
                apart.append((gap, min(start, objects[at][0]), (start, end), objects[at]))
    return min(apart)[2:] if apart else (subjects[0], objects[0])
