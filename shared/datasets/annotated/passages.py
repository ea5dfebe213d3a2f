"""The pairs of a text's entities, each with the passage that a model reads for it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from recli.shared.datasets.annotated.document import Entity
from recli.shared.datasets.example import MAX_SENTENCE_CHARACTERS, Sentence, Span, as_text, composed
from recli.shared.datasets.tokens import BRACKETS

MOST_ENTITIES = 150  # in a sentence, whose pairs grow with their square
MOST_SENTENCES = 10  # in a passage
PAST_A_LIMIT = f"more than {MOST_ENTITIES} entities or {MAX_SENTENCE_CHARACTERS:,} characters"
_ESCAPE = re.compile("|".join(BRACKETS))


@dataclass(frozen=True)
class Passage:
    """One sentence, or the sentences from one entity of a pair to the other."""

    span: Span  # in its document
    text: str  # with composed accents, and without the Penn Treebank's escapes
    entities: Sequence[Entity]  # with their offsets in the document
    places: Sequence[Span]  # theirs in `text`
    later: int = 0  # across sentences, where the last one's entities begin

    @classmethod
    def of(cls, text: str, span: Span, entities: Sequence[Entity], later: int = 0) -> Passage:
        bounds = [*span, *(bound for entity in entities for bound in entity.span)]
        tidy, moved = composed(text, bounds, _unescaped)
        return cls(span, tidy, entities, [(moved[e.start], moved[e.end]) for e in entities], later)

    def pairs(self) -> Iterator[tuple[int, int]]:
        """The numbers of each subject and object."""
        count = len(self.entities)
        if not self.later:
            return permutations(range(count), 2)
        across = ((a, b) for a in range(self.later) for b in range(self.later, count))
        return (pair for a, b in across for pair in ((a, b), (b, a)))

    def sentence(self, subject: int, object: int) -> Sentence:
        types = self.entities[subject].type, self.entities[object].type
        return Sentence(self.text, self.places[subject], self.places[object], types)


def by_sentence(sentences: Sequence[Span], entities: Iterable[Entity]) -> list[list[Entity]]:
    starts, found = [start for start, _ in sentences], [list[Entity]() for _ in sentences]
    for entity in entities:
        found[bisect_right(starts, entity.start) - 1].append(entity)
    return found


def is_past_a_limit(span: Span, entities: Sequence[Entity]) -> bool:
    return len(entities) > MOST_ENTITIES or span[1] - span[0] > MAX_SENTENCE_CHARACTERS


def passages_of(
    text: str, sentences: Sequence[Span], entities: Sequence[Sequence[Entity]], window: int
) -> Iterator[Passage]:
    """`entities` are by sentence. A pair's two lie within `window` sentences."""
    for first, own in enumerate(entities):
        for last in range(first, min(first + window, len(sentences))):
            span, others = (sentences[first][0], sentences[last][1]), entities[last]
            if not own or is_past_a_limit(span, own) or is_past_a_limit(span, others):
                continue
            if last > first and others:
                yield Passage.of(text, span, [*own, *others], len(own))
            elif last == first and own[1:]:
                yield Passage.of(text, span, own)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: BRACKETS[found[0]], as_text(text))
