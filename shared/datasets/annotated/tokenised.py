"""SpERT's, DyGIE's and CrossRE's layouts. Their text is their tokens, with a space between."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from recli.shared.datasets.annotated.drafts import Draft, Link, Mark
from recli.shared.datasets.formats.json_input import validated
from recli.shared.datasets.tokens import Tokens
from recli.shared.errors import InputError


def _first(count: int) -> BeforeValidator:
    """More fields may follow, and Hugging Face's copy of CrossRE names them all."""

    def cut(given: Any) -> Any:
        values = [*given.values()] if isinstance(given, dict) else given
        return values[:count] if isinstance(values, list) else values

    return BeforeValidator(cut)


_Named = Annotated[tuple[int, int, str], _first(3)]
_Related = Annotated[tuple[int, int, int, int, str], _first(5)]


class _SpertEntity(BaseModel):
    start: int
    end: int
    type: str


class _SpertRelation(BaseModel):
    head: int
    tail: int
    type: str


class _Spert(BaseModel):
    tokens: list[str]
    entities: list[_SpertEntity]
    relations: list[_SpertRelation] = []
    orig_id: str | None = None


class _Dygie(BaseModel):
    sentences: list[list[str]]
    ner: list[list[_Named]] = []
    relations: list[list[_Related]] = []
    events: list[list[Any]] = []
    clusters: list[Any] = []
    doc_key: str | None = None


class _CrossRe(BaseModel):
    sentence: list[str]
    ner: list[_Named]
    relations: list[_Related] = []
    doc_key: str | None = None


class _Text:
    def __init__(self, sentences: Sequence[list[str]], name: str | None) -> None:
        words = list(chain(*sentences))
        self._starts = starts = Tokens(words).starts()
        cuts = pairwise(accumulate(map(len, sentences), initial=0))
        self.draft = Draft(" ".join(words), name or "", stands_alone=True)
        self.draft.sentences = [(starts[a], starts[b] - 1) for a, b in cuts if a < b]

    def mark(self, first: int, last: int, kind: str, is_implied: bool = False) -> Mark:
        if not 0 <= first <= last < len(self._starts) - 1:
            raise InputError(
                f"an entity runs from token {first} to token {last}, and the tokens are 0 to "
                f"{len(self._starts) - 2}. Correct its start and end."
            )
        span = self._starts[first], self._starts[last + 1] - 1
        return Mark([span], kind, is_implied=is_implied)

    def with_spans(self, entities: Sequence[_Named], relations: Sequence[_Related]) -> Draft:
        """Ends are inclusive, and a relation names its entities by their tokens."""
        draft = self.draft
        for number, (first, last, kind) in enumerate(entities):
            key = number if (first, last) in draft.marks else (first, last)
            draft.add(key, self.mark(first, last, kind))
        for a, b, c, d, label in relations:
            for key in ((a, b), (c, d)):
                draft.marks.setdefault(key, self.mark(*key, "", is_implied=True))
            draft.links.append(Link((a, b), (c, d), label))
        return draft


def spert_drafts(given: object) -> list[Draft]:
    record = validated(_Spert, given)
    text = _Text([record.tokens], record.orig_id)
    for number, entity in enumerate(record.entities):
        text.draft.add(number, text.mark(entity.start, entity.end - 1, entity.type))
    text.draft.links = [Link(own.head, own.tail, own.type) for own in record.relations]
    return [text.draft]


def dygie_drafts(given: object) -> list[Draft]:
    record = validated(_Dygie, given)
    text = _Text(record.sentences, record.doc_key)
    text.draft.unread["events"] = sum(map(len, record.events))
    text.draft.unread["coreference chains"] = len(record.clusters)
    return [text.with_spans([*chain(*record.ner)], [*chain(*record.relations)])]


def crossre_drafts(given: object) -> list[Draft]:
    record = validated(_CrossRe, given)
    return [_Text([record.sentence], record.doc_key).with_spans(record.ner, record.relations)]
