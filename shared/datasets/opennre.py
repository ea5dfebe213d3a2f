"""OpenNRE's layout: JSON lines, whose spans count tokens or characters and have exclusive ends."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from shared.datasets.example import Sentence
from shared.datasets.records import Entry, Record, parse_json, validated
from shared.datasets.text import lines_of
from shared.datasets.tokens import Tokens
from shared.errors import InputError


class _Entity(BaseModel, coerce_numbers_to_str=True):
    pos: tuple[int, int]
    id: str | None = None
    type: str | None = None


class _Row(BaseModel, coerce_numbers_to_str=True):
    h: _Entity
    t: _Entity
    relation: str = ""
    id: str = ""
    token: list[str] | None = None
    text: str | None = None


def opennre_entries(path: Path, text: str) -> Iterator[Entry]:
    for number, line in enumerate(lines_of(text), 1):
        if line.strip():
            yield f"line {number}", partial(_record, line)


def _record(line: str) -> Record:
    row = validated(_Row, parse_json(line, "it"))
    if row.token is not None:
        sentence = Sentence.from_tokens(Tokens(row.token).checked(), row.h.pos, row.t.pos)
    elif row.text is None:
        raise InputError("it needs the field token or text. Add one.")
    elif all(0 <= entity.pos[0] < entity.pos[1] <= len(row.text) for entity in (row.h, row.t)):
        sentence = Sentence.from_spans(row.text, row.h.pos, row.t.pos)
    else:
        raise InputError("a pos lies outside the text. Count characters from 0.")
    sentence = replace(sentence, types=(row.h.type or "", row.t.type or ""))
    return Record(sentence, row.relation, row.id, entities=(row.h.id or "", row.t.id or ""))
