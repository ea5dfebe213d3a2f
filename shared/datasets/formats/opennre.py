"""OpenNRE's layout: JSON records, whose spans count tokens or characters with exclusive ends."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from recli.shared.datasets.formats.json_input import json_items, validated
from recli.shared.datasets.formats.offsets import Claim, sentence_at, sentence_at_tokens
from recli.shared.datasets.records import BadRow, Entry, Record
from recli.shared.datasets.tokens import Tokens
from recli.shared.errors import InputError
from recli.shared.text import TextFile


class _Entity(BaseModel):
    pos: tuple[int, int]
    name: str | None = None
    id: str | None = None
    type: str | None = None


class _Row(BaseModel):
    h: _Entity
    t: _Entity
    relation: str = ""
    id: str = ""
    split: str = ""
    token: list[str] | None = None
    text: str | None = None


def opennre_entries(file: TextFile) -> Iterator[Entry]:
    return ((where, partial(_record, item)) for where, item in json_items(file))


def _record(item: Callable[[], object]) -> Record:
    row = validated(_Row, item())
    claims = [
        Claim(role, field, *entity.pos, entity.name or "")
        for role, field, entity in (("subject", "h.pos", row.h), ("object", "t.pos", row.t))
    ]
    try:
        if row.token is not None:
            sentence = sentence_at_tokens(Tokens(row.token), claims)
        elif row.text is not None:
            sentence = sentence_at(row.text, claims)
        else:
            raise InputError("it needs the field token or text. Add one.")
    except InputError as error:
        raise BadRow(error, row.split) from None
    sentence = replace(sentence, types=(row.h.type or "", row.t.type or ""))
    return Record(sentence, row.relation, row.id, row.split, (row.h.id or "", row.t.id or ""))
