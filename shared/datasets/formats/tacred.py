"""TACRED's layout: a JSON list of tokenised sentences, with inclusive ends."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from recli.shared.datasets.formats.json_input import json_items, validated
from recli.shared.datasets.formats.offsets import Claim, sentence_at_tokens
from recli.shared.datasets.records import Entry, Record
from recli.shared.datasets.tokens import Tokens
from recli.shared.text import TextFile


class _Row(BaseModel, coerce_numbers_to_str=True):
    id: str = ""
    docid: str | None = None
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


def tacred_entries(file: TextFile) -> Iterator[Entry]:
    for where, item in json_items(file, "example"):
        row = item() if where.startswith("example") else None  # a line is parsed later
        known_as = f" (id {row['id']!r})" if isinstance(row, dict) and "id" in row else ""
        yield where + known_as, partial(_record, item)


def _record(item: Callable[[], object]) -> Record:
    row = validated(_Row, item())
    columns = (row.stanford_head, row.stanford_deprel, row.stanford_pos, row.stanford_ner)
    subject = Claim("subject", "subj_start", row.subj_start, row.subj_end + 1)
    object = Claim("object", "obj_start", row.obj_start, row.obj_end + 1)
    sentence = sentence_at_tokens(Tokens(row.token, *columns), [subject, object])
    types = (row.subj_type or "").strip(), (row.obj_type or "").strip()
    return Record(replace(sentence, types=types), row.relation, row.id, document=row.docid or "")
