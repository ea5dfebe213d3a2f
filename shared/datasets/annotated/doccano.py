"""doccano's JSON lines with relations."""

import re

from pydantic import AliasChoices, BaseModel, Field

from recli.shared.datasets.annotated.drafts import (
    NOT_ANNOTATED,
    Draft,
    Link,
    Mark,
    code_points,
    place_marks,
    utf16,
)
from recli.shared.datasets.formats.json_input import validated

_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]").search


class _Entity(BaseModel):
    id: str | None = None
    label: str
    start_offset: int
    end_offset: int


class _Relation(BaseModel):
    from_id: str
    to_id: str
    type: str | None = None


class _Record(BaseModel):
    id: str | None = None
    text: str = Field(validation_alias=AliasChoices("text", "data"))
    entities: list[_Entity] = []
    relations: list[_Relation] = []


def doccano_drafts(given: object) -> list[Draft]:
    record = validated(_Record, given)
    # An export has every text for every member, whether or not they have opened it.
    draft = Draft(record.text, record.id or "", left_out="" if record.entities else NOT_ANNOTATED)
    for number, entity in enumerate(record.entities):
        span = entity.start_offset, entity.end_offset
        draft.add(entity.id or number, Mark([span], entity.label))
    draft.links = [Link(own.from_id, own.to_id, own.type or "") for own in record.relations]
    # Its editor counts in UTF-16, and spans that were imported stay as they came.
    countings = (utf16, code_points) if _BEYOND_16_BITS(record.text) else (code_points,)
    return [place_marks(draft, countings)]
