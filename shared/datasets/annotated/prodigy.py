"""What Prodigy's `rel.manual` saves."""

from pydantic import BaseModel

from recli.shared.datasets.annotated.drafts import NOT_ANNOTATED, Draft, Link, Mark, place_marks
from recli.shared.datasets.formats.json_input import validated

_ANSWERS = {"accept": "", "reject": "rejected", "ignore": "ignored"}


class _Span(BaseModel):
    start: int
    end: int
    label: str | None = None
    text: str | None = None

    def mark(self, is_implied: bool) -> Mark:
        return Mark([(self.start, self.end)], self.label or "", self.text, is_implied=is_implied)


class _Relation(BaseModel):
    head_span: _Span
    child_span: _Span
    label: str | None = None


class _Record(BaseModel):
    text: str
    spans: list[_Span] | None = None
    relations: list[_Relation] | None = None
    answer: str | None = None


def prodigy_drafts(given: object) -> list[Draft]:
    record = validated(_Record, given)
    draft = Draft(record.text, left_out=_ANSWERS.get(record.answer or "", NOT_ANNOTATED))
    for number, span in enumerate(record.spans or ()):
        key = span.start, span.end
        draft.add(number if key in draft.marks else key, span.mark(is_implied=False))
    for relation in record.relations or ():
        ends = relation.head_span, relation.child_span
        for span in ends:  # any token can be related, without being marked
            draft.marks.setdefault((span.start, span.end), span.mark(is_implied=True))
        head, child = ((span.start, span.end) for span in ends)
        draft.links.append(Link(head, child, relation.label or ""))
    return [place_marks(draft)]
