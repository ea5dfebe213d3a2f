"""FewRel's layout (Han et al. 2018): a JSON object with a list of sentences for each relation."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field

from recli.shared.datasets.formats.json_input import parse_json, validated
from recli.shared.datasets.formats.offsets import Claim, sentence_at_tokens
from recli.shared.datasets.records import Entry, Record
from recli.shared.datasets.tokens import Tokens
from recli.shared.errors import InputError
from recli.shared.text import TextFile

_Mention = Annotated[list[int], Field(min_length=1)]  # its tokens' numbers
_Entity = tuple[str, str, Annotated[list[_Mention], Field(min_length=1)]]  # name, id, mentions


class _Row(BaseModel):
    tokens: list[str]
    h: _Entity
    t: _Entity


def fewrel_entries(file: TextFile) -> Iterator[Entry]:
    for relation, rows in parse_json(file.text(), file).items():
        if not isinstance(rows, list):
            raise InputError(f"{file}: {relation!r} needs a list of sentences. Mend it.")
        for number, row in enumerate(rows, 1):
            yield f"sentence {number} of {relation}", partial(_record, row, relation, number)


def _record(given: object, relation: str, number: int) -> Record:
    """An entity that is mentioned several times is marked where it is listed first."""
    row = validated(_Row, given)
    claims = [
        Claim(role, field, min(first), max(first) + 1, name)
        for role, field, (name, _, (first, *_)) in (("subject", "h", row.h), ("object", "t", row.t))
    ]
    sentence = sentence_at_tokens(Tokens(row.tokens), claims)
    return Record(sentence, relation, f"{relation}-{number}", entities=(row.h[1], row.t[1]))
