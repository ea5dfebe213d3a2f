"""Graphs with one JSON object on each line: MRP's, and PropBank frames with BIO tags."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from recli.shared.datasets.formats.json_input import parse_json, validated
from recli.shared.errors import InputError
from recli.shared.semantics.parsed import Edge, Parsed, place
from recli.shared.text import lines_of


class _Anchor(BaseModel):
    start: int = Field(alias="from")
    to: int


class _Node(BaseModel):
    id: int
    anchors: list[_Anchor] = []


class _Edge(BaseModel):
    source: int
    target: int
    label: str


class _Graph(BaseModel):
    input: str
    nodes: list[_Node] | None = None
    edges: list[_Edge] | None = None


class _Frame(BaseModel):
    predicate: int
    tags: list[str]


class _Frames(BaseModel):
    tokens: list[str]
    frames: list[_Frame]


Reading = tuple[list[str], list[Edge] | None]


def read_json_lines(path: Path, text: str, graph: str) -> Iterator[Parsed]:
    """An MRP file may hold several frameworks; `graph` then names the one to read."""
    records = [
        (number, parse_json(line, f"{path}, line {number}"))
        for number, line in enumerate(lines_of(text), 1)
        if line.strip()
    ]
    frameworks = {_framework(record) for _, record in records}
    if len(frameworks) > 1 and graph not in frameworks:
        raise InputError(
            f"{path} mixes the frameworks {', '.join(sorted(frameworks))}. Name one in --graph."
        )
    read: Callable[[Any], Reading] = _frames if "frames" in records[0][1] else _mrp
    for number, record in records:
        if len(frameworks) == 1 or _framework(record) == graph:
            where = place(path, number, isinstance(record, dict) and record.get("id"))
            try:
                words, edges = read(record)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            yield Parsed(where, words, edges)


def role_edges(predicate: int, tags: Sequence[str]) -> list[Edge]:
    """From a predicate to each token of each of its arguments. `V` marks the predicate itself."""
    roles = (re.sub(r"^[BI]-", "", tag) for tag in tags)
    return [
        (predicate, token, role)
        for token, role in enumerate(roles)
        if role not in ("O", "V", "C-V") and token != predicate
    ]


def _framework(record: Any) -> str:
    return str(
        record.get("framework", "unnamed") if isinstance(record, dict) else "unnamed"
    ).lower()


def _frames(record: Any) -> Reading:
    given = validated(_Frames, record)
    for frame in given.frames:
        if len(frame.tags) != len(given.tokens) or not 0 <= frame.predicate < len(given.tokens):
            raise InputError("each frame needs a tag for each token, and a predicate among them.")
    return given.tokens, [e for f in given.frames for e in role_edges(f.predicate, f.tags)]


def _mrp(record: Any) -> Reading:
    """Anchors say where words start and end. The text between them is cut at punctuation."""
    given = validated(_Graph, record)
    text, anchors = given.input, [a for node in given.nodes or () for a in node.anchors]
    if any(not 0 <= anchor.start < anchor.to <= len(text) for anchor in anchors):
        raise InputError("an anchor lies outside the input. Count characters from 0.")
    anchored = {at for anchor in anchors for at in range(anchor.start, anchor.to)}
    cuts = sorted({0, len(text), *(at for anchor in anchors for at in (anchor.start, anchor.to))})
    spans = [
        match.span()
        for start, end in pairwise(cuts)
        for match in re.compile(r"\S+" if start in anchored else r"'?\w+|\S").finditer(
            text, start, end
        )
    ]
    starts = [start for start, _ in spans]
    words_of = {
        node.id: [
            word
            for anchor in node.anchors
            for word in range(bisect_left(starts, anchor.start), bisect_left(starts, anchor.to))
        ]
        for node in given.nodes or ()
    }
    edges = []
    for edge in given.edges or ():
        for end in (edge.source, edge.target):
            if not words_of.get(end):
                raise InputError(
                    f"node {end} is missing or has no anchor. recli takes graphs whose nodes are "
                    "words, such as DM, PAS and PSD, and not AMR."
                )
        pairs = ((s, t) for s in words_of[edge.source] for t in words_of[edge.target])
        edges += [(source, target, edge.label) for source, target in pairs]
    return [text[start:end] for start, end in spans], edges if given.nodes else None
