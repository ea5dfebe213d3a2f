"""Where a table's rows begin and what its columns are, with a header or without one."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from recli.shared.datasets.example import SPLIT_NAMES
from recli.shared.datasets.formats.columns import (
    COLUMNS,
    OTHERS,
    candidates,
    carried,
    places_of,
    plain_name,
    positions,
)
from recli.shared.datasets.markers import markers_in
from recli.shared.datasets.records import Reading
from recli.shared.errors import InputError

log = logging.getLogger("recli")

HEADER_WITHIN_ROWS = 50
_LONGEST_NAME = 24

Cells = tuple[str, list[str]]  # a row's place, and its cells


@dataclass(frozen=True)
class Header:
    skip: int  # the rows above the first example
    places: dict[str, int]
    names: list[str]  # empty in a table that has no header
    width: int
    carries: bool = False  # the other columns

    def is_example(self, cells: list[str]) -> bool:
        """Neither blank, nor the header again."""
        repeat = self._repeat
        return any(map(str.strip, cells)) and not (
            [cells[0].strip().lower()] == repeat[:1]
            and [cell.strip().lower() for cell in cells[: self.width]] == repeat
        )

    @cached_property
    def _repeat(self) -> list[str]:
        return [name.strip().lower() for name in self.names[: self.width]]

    @cached_property
    def _carried(self) -> dict[str, int]:
        names = [*self.names, *[""] * self.width][: self.width]
        return carried(names, self.places) if self.carries else {}

    def values(self, cells: list[str], separator: str = "") -> dict[str, str]:
        """With a `separator`, cells beyond the last column show that a text lacks its quotes."""
        if separator and any(map(str.strip, cells[self.width :])):
            under = "under a header of" if self.names else "where most rows have"
            raise InputError(
                f"{len(cells)} fields {under} {self.width}. "
                f"Put double quotes around a text that contains {separator!r}."
            )
        row = {column: cells[at] for column, at in self.places.items() if at < len(cells)}
        if self._carried:
            row[OTHERS] = json.dumps(
                {n: "".join(cells[at : at + 1]) for n, at in self._carried.items()}
            )
        return row


def _required(reading: Reading) -> set[str]:
    return {"text", "label"} if reading.needs_labels else {"text"}


def find_header(name: object, top: Sequence[Cells], reading: Reading) -> Header | None:
    """The first row that names the required columns, whatever stands above it."""
    placed = positions(reading.columns)
    for number, (where, cells) in enumerate(top, 1):
        found = candidates(cells, reading.columns)
        # Any row has a fourth cell, so one of a header's must be a name.
        has_name = any(
            column not in placed
            or plain_name(cells[at]) in (column, *COLUMNS[column])
            or at != placed[column]
            for column, (at, *_) in found.items()
            if column in _required(reading) | reading.columns.keys()
        )
        if not (has_name and found.keys() >= _required(reading)):
            continue
        try:
            places = places_of(cells, reading.columns)
        except InputError as error:
            raise InputError(f"{name}, {where}: {error}") from None
        width = max(at for at, cell in enumerate(cells, 1) if cell.strip())
        return Header(
            number, places, cells, max(width, max(places.values()) + 1), not reading.needs_labels
        )
    return None


def by_position(name: object, top: Sequence[Cells], reading: Reading) -> Header | None:
    """For a table whose columns are all given by --column NAME=NUMBER."""
    placed, width = positions(reading.columns), usual_width(top)
    if len(placed) < len(reading.columns) or not placed.keys() >= _required(reading):
        return None
    if (column := max(placed, key=placed.__getitem__)) and placed[column] >= width:
        raise InputError(f"{name} has {width} column(s). Correct --column {column}=….")
    number, (where, first) = next((n, row) for n, row in enumerate(top, 1) if _width(row[1]))
    text = "".join(first[placed["text"] :][:1])
    mentions = [first[at] for role, at in placed.items() if role == "subject" and at < len(first)]
    if (
        len(first) >= width
        and len(text) <= _LONGEST_NAME
        and 0 < len(text.split()) <= 2
        and not markers_in(text, reading.markers)
        and not any(mention in text for mention in mentions)
    ):
        log.info("%s, %s is taken for a header, because its text is %r.", name, where, text)
        return Header(number, placed, first, width, not reading.needs_labels)
    return Header(0, placed, [], width, not reading.needs_labels)


def _width(cells: list[str]) -> int:
    return max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)


def usual_width(top: Sequence[Cells]) -> int:
    widths = [len(cells) for _, cells in top if _width(cells)]
    return max(widths, key=widths.count, default=0)


def no_header(name: object, top: Sequence[Cells], reading: Reading) -> InputError:
    text, label = (reading.columns.get(column, column) for column in ("text", "label"))
    needed = f"columns {text} and {label}" if reading.needs_labels else f"column {text}"
    first = next((" ".join(cells).strip() for _, cells in top if _width(cells)), "")
    flags = " ".join(f"--column {c}={at + 1}" for c, at in _likely_places(top, reading).items())
    return InputError(
        f"{name} has no header with the {needed}; it begins {first[:80]!r}. Add a header, or give "
        "the columns by name, as in --column text=Satz, or by position. Check this guess: "
        + (flags or "--column text=1 --column label=2")
    )


def _likely_places(top: Sequence[Cells], reading: Reading) -> dict[str, int]:
    """Only ever a suggestion: the longest column, those that it contains, and one that repeats."""
    width = usual_width(top)
    rows = [cells for _, cells in top if len(cells) == width and _width(cells)]
    if width < 2:
        return {}
    text = max(range(width), key=lambda at: fmean(len(row[at]) for row in rows))
    others, found = [at for at in range(width) if at != text], {"text": text}
    if not markers_in(rows[-1][text], reading.markers):
        within = [at for at in others if fmean(r[at].strip() in r[text] for r in rows) >= 0.5]
        found |= dict(zip(("subject", "object"), within, strict=False))
    for at in others:
        if fmean(row[at].strip().lower() in SPLIT_NAMES for row in rows) >= 0.5:
            found["split"] = at
    if rest := [at for at in others if at not in found.values()]:
        found["label"] = min(rest[::-1], key=lambda at: len({row[at] for row in rows}))
    return found
