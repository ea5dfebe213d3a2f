"""FewRel's layout (Han et al. 2018): a JSON object with a list of sentences for each relation."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from shared.datasets.example import Sentence
from shared.datasets.records import Entry, Record, parse_json, validated
from shared.datasets.tokens import Tokens
from shared.errors import InputError

_Mention = Annotated[list[int], Field(min_length=1)]  # its tokens' numbers
_Entity = tuple[str, str, Annotated[list[_Mention], Field(min_length=1)]]  # name, id, mentions


class _Row(BaseModel):
    tokens: list[str]
    h: _Entity
    t: _Entity


def fewrel_entries(path: Path, text: str) -> Iterator[Entry]:
    for relation, rows in parse_json(text, path).items():
        if not isinstance(rows, list):
            raise InputError(f"{path}: {relation!r} needs a list of sentences.")
        for number, row in enumerate(rows, 1):
            yield f"sentence {number} of {relation}", partial(_record, row, relation, number)


def _record(given: object, relation: str, number: int) -> Record:
    """An entity that is mentioned several times is marked where it is listed first."""
    row = validated(_Row, given)
    subject, object = ((min(first), max(first) + 1) for _, _, (first, *_) in (row.h, row.t))
    sentence = Sentence.from_tokens(Tokens(row.tokens).checked(), subject, object)
    return Record(sentence, relation, f"{relation}-{number}", entities=(row.h[1], row.t[1]))
