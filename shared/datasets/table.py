"""A user's own table."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from shared.datasets.example import Sentence, Span
from shared.datasets.markers import markers_in
from shared.datasets.records import Entry, Reading, Record, Row
from shared.errors import InputError


def table_entries(rows: Iterable[Row], reading: Reading) -> Iterator[Entry]:
    return ((where, partial(_record, values, reading)) for where, values in rows)


def _record(values: Callable[[], dict[str, str]], reading: Reading) -> Record:
    row = values()

    def both(column: str) -> tuple[str, str]:
        return row.get(f"subject_{column}", "").strip(), row.get(f"object_{column}", "").strip()

    sentence = replace(_sentence(row, reading), types=both("type"))
    label, given_id, split = (row.get(column, "") for column in ("label", "id", "split"))
    return Record(sentence, label, given_id, split, both("id"))


def _sentence(row: dict[str, str], reading: Reading) -> Sentence:
    text = row.get("text", "")
    if not text.strip():
        raise InputError("the text is missing. Give one, or remove the row.")
    if markers := markers_in(text, reading.markers):
        return Sentence.from_marked(text, markers)
    return Sentence.from_spans(text, _find(row, "subject"), _find(row, "object"))


def _find(row: dict[str, str], role: str) -> Span:
    text, mention = row["text"], row.get(role, "").strip()
    if not mention:
        raise InputError(
            f"no {role} is given. Mark the entities in the text as <e1>…</e1> and <e2>…</e2>, "
            "fill the columns subject and object, or see --markers and --column."
        )
    if offset := row.get(f"{role}_start", "").strip():
        # A column with empty cells comes out of pandas as 12.0.
        whole = re.fullmatch(r"(\d{1,9})(?:[.,]0+)?", offset)
        if not whole or not text.startswith(mention, start := int(whole[1])):
            raise InputError(
                f"{role}_start is {offset}, but {mention!r} does not start there. "
                "Count characters from 0."
            )
        return start, start + len(mention)
    starts = list(_occurrences(text, mention))
    # "art" occurs once in "the art of the party".
    words = [s for s in starts if not _inside_word(text, s, s + len(mention))] or starts
    if not words:
        raise InputError(f"the {role} {mention!r} is not in the text. Copy it exactly.")
    if len(words) > 1:
        raise InputError(
            f"the {role} {mention!r} occurs {len(words)} times. Say which one is meant in the "
            f"column {role}_start, such as {words[0]} or {words[1]}."
        )
    return words[0], words[0] + len(mention)


def _occurrences(text: str, mention: str) -> Iterator[int]:
    start = -1
    while (start := text.find(mention, start + 1)) >= 0:
        yield start


def _inside_word(text: str, start: int, end: int) -> bool:
    return text[max(start - 1, 0) : start].isalnum() or text[end : end + 1].isalnum()
