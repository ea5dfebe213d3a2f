"""Documents in parts of bounded size, and what has been found in each."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from recli.shared.datasets.annotated.document import Document, Entity
from recli.shared.datasets.annotated.sentences import sentences_of
from recli.shared.datasets.example import Span

COLUMNS = (
    *("document", "subject", "subject_start", "subject_type", "object", "object_start"),
    *("object_type", "predicted", "confidence", "text"),
)
ID_COLUMNS = ("subject_id", "object_id")
_PART, BATCH = 4000, 8000  # characters
_LEAST = 20  # that a part counts for, so that a batch of empty ones has an end

Triple = dict[str, Any]  # by column


def span_of(triple: Triple, role: str) -> Span:
    return triple[f"{role}_start"], triple[f"{role}_start"] + len(triple[role])


class Part(NamedTuple):
    document: Document  # with a stretch of its text, and offsets into that
    offset: int
    size: int  # of its own text. What follows is there for pairs that reach into the next part
    is_last: bool

    def stored(self) -> list[Any]:
        return [self.document.id, self.document.text, self.document.stored(), *self[1:]]

    @classmethod
    def from_stored(cls, stored: list[Any]) -> Part:
        return cls(Document.from_stored(*stored[:3]), *stored[3:])


class Found(NamedTuple):
    """In one part. Offsets count from the start of its document."""

    document: str
    text: str
    is_last: bool
    sentences: list[Span]
    entities: list[Entity]
    triples: list[Triple]
    past_a_limit: list[Span]  # the sentences whose pairs were left out

    @classmethod
    def from_stored(cls, stored: list[Any]) -> Found:
        found = cls(*stored)
        return found._replace(entities=list(map(Entity._make, found.entities)))


def parts_of(document: Document, window: int) -> Iterator[Part]:
    sentences, first, start = sentences_of(document), 0, 0
    while True:
        end = first + 1
        while end < len(sentences) and sentences[end][1] - start <= _PART:
            end += 1
        is_last, read = end >= len(sentences), sentences[first : end + window - 1]
        own_end = len(document.text) if is_last else sentences[end][0]
        stop = max(own_end, read[-1][1] if read else 0)
        within = slice(*(bisect_left(document.entities, (at,)) for at in (start, stop)))
        moved = [entity.moved(-start) for entity in document.entities[within]]
        spans = [(a - start, b - start) for a, b in read]
        own = Document(document.id, document.text[start:stop], moved, (), spans)
        yield Part(own, start, own_end - start, is_last)
        if is_last:
            return
        first, start = end, own_end


def batches_of(documents: Iterable[Document], window: int) -> Iterator[list[Part]]:
    batch, size = [], 0
    for document in documents:
        for part in parts_of(document, window):
            batch.append(part)
            if (size := size + max(part.size, _LEAST)) >= BATCH:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def by_document(parts: Iterable[Found]) -> Iterator[Found]:
    """The parts of each document, joined."""
    own: list[Found] = []
    for part in parts:
        own.append(part)
        if part.is_last:
            _, texts, _, *lists = zip(*own, strict=True)
            joined = ([item for some in column for item in some] for column in lists)
            yield Found(part.document, "".join(texts), True, *joined)
            own = []
