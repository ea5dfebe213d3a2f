"""A batch's word pieces with the entities' markers, laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from recli.worker.inputs.parses import Passage, Words
from recli.worker.inputs.pieces import Pieces, Pretrained, of_sentences, unknown_piece
from recli.worker.inputs.ragged import offsets_of, select

# Signs that every encoder knows. New special tokens would start from random vectors.
_SIGNS = (("@", "*"), ("#", "^"))  # for each role: around the mention, and after its type
_LONGEST_TYPE = 8  # in pieces
_MOST_SHARED = 1024  # pieces in a pass, since attention is quadratic in them
_PAIRS_OF_A_PASS = {"inline": 1, "shared": 100, "none": 1000}  # for memory, which pairs take too
_TEXT = 0

_Centres = tuple[int, ...]  # of a sentence that is too long, a pass has the pieces nearest to these


@dataclass(frozen=True)
class Passes:
    """Each is a sentence with markers. A piece attends to its pass's text and to its own group."""

    ids: np.ndarray
    positions: np.ndarray
    groups: np.ndarray  # 0 is the text
    offsets: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def only(self, numbers: np.ndarray) -> "Passes":
        at, offsets = select(self.offsets, numbers)[0], offsets_of(self.lengths[numbers])
        return Passes(self.ids[at], self.positions[at], self.groups[at], offsets)


class Reading(NamedTuple):
    """Where an example is among the passes' pieces. `pieces[i]` is part of `tokens[i]`."""

    openings: np.ndarray  # the marker before each mention, or else its first piece
    pieces: np.ndarray
    tokens: np.ndarray


class _Marked(NamedTuple):
    text: np.ndarray  # ids
    appended: np.ndarray  # rows of ids and positions
    reading: Reading  # as if those followed the text at once


class Marker:
    def __init__(self, pretrained: Pretrained, style: str) -> None:
        """`style` is the setting `markers`."""
        self._pretrained, self._style = pretrained, style
        self._ids = cache(self._tokenise)

    def mark(self, passages: Sequence[Passage]) -> tuple[Passes, list[Reading]]:
        """Examples whose text has the same pieces share a pass."""
        texts = list(dict.fromkeys(passage.text for passage in passages))
        pieces = dict(zip(texts, of_sentences(self._pretrained.tokenizer, texts), strict=True))
        passes: list[list[np.ndarray]] = []
        open_pass: dict[bytes, int] = {}
        placed = []
        unmarked: dict[tuple[Words, _Centres], _Marked] = {}
        for group, passage in enumerate(passages, 1):
            centres = self._centres(passage, found := pieces[passage.text])
            if known := unmarked.get((passage.text, centres)):  # only the openings differ
                text, appended, reading = known
                firsts = np.searchsorted(reading.tokens, [start for start, _ in passage.spans])
                reading = reading._replace(openings=reading.pieces[firsts])
            else:
                text, appended, reading = marked = self._marked(passage, found, centres)
                if self._style == "none":
                    unmarked[passage.text, centres] = marked
            number = open_pass.get(key := text.tobytes(), -1)
            if number < 0 or _length(passes[number]) > _MOST_SHARED:
                number = open_pass[key] = len(passes)
                passes.append([np.stack([text, np.arange(len(text)), np.full_like(text, _TEXT)])])
            if appended.size:
                later = _length(passes[number]) - len(text)
                reading = reading._replace(openings=reading.openings + later)
                passes[number].append(np.vstack([appended, np.full(appended.shape[1], group)]))
            placed.append((number, reading))
        offsets = offsets_of(list(map(_length, passes)))
        ids, positions, groups = np.hstack([part for parts in passes for part in parts])
        return Passes(ids, positions, groups, offsets), [
            Reading(own.openings + offsets[number], own.pieces + offsets[number], own.tokens)
            for number, own in placed
        ]

    def arranged(self, passages: Sequence[Passage]) -> tuple[np.ndarray, np.ndarray]:
        """An order that keeps a pass's examples together, and about the pieces that each adds."""
        (prefix, suffix, room), order, lengths = self._pretrained.frame, [], []
        tokenizer, every = self._pretrained.tokenizer, _PAIRS_OF_A_PASS[self._style]
        runs = [[*run] for _, run in groupby(range(len(passages)), lambda n: passages[n].text)]
        texts = [passages[run[0]].text.text for run in runs]
        ids = tokenizer(texts, add_special_tokens=False, verbose=False).input_ids
        for run, own in zip(runs, ids, strict=True):
            text = min(len(own), room) + len(prefix + suffix)
            sharing = self._by_centres(passages, run) if len(own) > room else [run]
            for place, number in chain(*map(enumerate, sharing)):
                markers = self._markers(passages[number].types) if self._style != "none" else []
                order.append(number)
                lengths.append(text * (not place % every) + sum(map(len, markers)))
        return np.array(order), np.array(lengths)

    def _by_centres(self, passages: Sequence[Passage], run: list[int]) -> list[list[int]]:
        (found,) = of_sentences(self._pretrained.tokenizer, [passages[run[0]].text])
        sharing: dict[_Centres, list[int]] = {}
        for number in run:
            sharing.setdefault(self._centres(passages[number], found), []).append(number)
        return list(sharing.values())

    def _centres(self, passage: Passage, found: Pieces) -> _Centres:
        """The mentions' ends, or the middles of their blocks, so that many pairs share a pass."""
        if len(found.ids) <= (room := self._pretrained.frame.room) and self._style != "inline":
            return ()
        ends = _ends(passage, found).ravel()
        if self._style != "inline":
            radius = max(room // ends.size - 1, 0) // 2  # each end's whole block then has room
            ends += radius - ends % (2 * radius + 1)
        return tuple(sorted({*ends.tolist()}))

    def _marked(self, passage: Passage, found: Pieces, centres: _Centres) -> _Marked:
        prefix, suffix, room = self._pretrained.frame
        markers = [] if self._style == "none" else self._markers(passage.types)
        inline = markers if self._style == "inline" else []
        kept = _nearest(len(found.ids), centres, room - sum(map(len, inline)))
        ends = np.searchsorted(kept, _ends(passage, found))

        # Sorted by these keys, markers go around their mentions, and the outer ones outside.
        keys = [(place, 0, 0) for place in range(len(kept))]
        for role, (first, last) in enumerate(ends.tolist() if inline else ()):
            outer = 2 * (last - first + 1) - role
            keys += [(first, -1, -outer)] * len(inline[2 * role])
            keys += [(last, 1, outer)] * len(inline[2 * role + 1])
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        place_of = np.argsort(order) + len(prefix)
        ids = np.concatenate([np.array(found.ids)[kept], *inline])[order]
        text = np.concatenate([prefix, ids, suffix]).astype(np.int64)

        starts = offsets_of(list(map(len, markers)))[:-1:2]
        openings, appended = place_of[ends[:, 0]], np.empty((2, 0), np.int64)
        if inline:
            openings = place_of[len(kept) + starts]
        elif markers:
            positions = np.repeat(place_of[ends.ravel()], list(map(len, markers)))
            openings, appended = len(text) + starts, np.stack([np.concatenate(markers), positions])
        is_read = np.isin(found.pieces, kept, kind="table")
        pieces = place_of[np.searchsorted(kept, found.pieces[is_read])]
        return _Marked(text, appended, Reading(openings, pieces, found.tokens[is_read]))

    def _markers(self, types: Sequence[str]) -> list[list[int]]:
        """Before and after the subject, and then the object."""
        markers = []
        for (sign, after_type), kind in zip(_SIGNS, types, strict=True):
            name = kind.lower().replace("_", " ")
            typed = self._ids(name)[:_LONGEST_TYPE] + self._ids(after_type) if name else []
            markers += [self._ids(sign) + typed, self._ids(sign)]
        return markers

    def _tokenise(self, text: str) -> list[int]:
        tokenizer = self._pretrained.tokenizer
        ids = tokenizer(f" {text}", add_special_tokens=False).input_ids
        return ids or [unknown_piece(tokenizer)]


def _length(parts: list[np.ndarray]) -> int:
    return sum(part.shape[1] for part in parts)


def _ends(passage: Passage, found: Pieces) -> np.ndarray:
    """Each mention's first and last piece."""
    return found.pieces[np.searchsorted(found.tokens, np.array(passage.spans)) - np.arange(2)]


def _nearest(count: int, centres: _Centres, room: int) -> np.ndarray:
    if count <= room:
        return np.arange(count)
    distances = np.abs(np.arange(count)[:, None] - centres).min(1)
    return np.sort(np.argsort(distances, kind="stable")[: max(room, len(centres))])
