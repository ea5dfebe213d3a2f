"""TACRED's layout: a JSON list of tokenised sentences, with inclusive ends."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from shared.datasets.example import Sentence
from shared.datasets.records import Entry, Record, parse_json, validated
from shared.datasets.tokens import Tokens


class _Row(BaseModel, coerce_numbers_to_str=True):
    id: str = ""
    relation: str = ""
    token: list[str]
    subj_start: int
    subj_end: int
    obj_start: int
    obj_end: int
    subj_type: str | None = None
    obj_type: str | None = None
    stanford_head: list[int] | None = None
    stanford_deprel: list[str] | None = None
    stanford_pos: list[str] | None = None
    stanford_ner: list[str] | None = None


def tacred_entries(path: Path, text: str) -> Iterator[Entry]:
    for number, row in enumerate(parse_json(text, path), 1):
        known_as = f" (id {row['id']!r})" if isinstance(row, dict) and "id" in row else ""
        yield f"example {number}{known_as}", partial(_record, row)


def _record(given: object) -> Record:
    row = validated(_Row, given)
    columns = (row.stanford_head, row.stanford_deprel, row.stanford_pos, row.stanford_ner)
    sentence = Sentence.from_tokens(
        Tokens(row.token, *columns).checked(),
        (row.subj_start, row.subj_end + 1),
        (row.obj_start, row.obj_end + 1),
    )
    types = (row.subj_type or "").strip(), (row.obj_type or "").strip()
    return Record(replace(sentence, types=types), row.relation, row.id)
