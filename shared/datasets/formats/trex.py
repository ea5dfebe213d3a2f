"""T-REx's layout (Elsahar et al. 2018): a JSON list of abstracts, with Wikidata triples in them."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial

from pydantic import BaseModel

from recli.shared.datasets.example import MAX_SENTENCE_CHARACTERS
from recli.shared.datasets.formats.json_input import json_items, validated
from recli.shared.datasets.formats.offsets import Claim, sentence_at
from recli.shared.datasets.records import Entry, Record, fails
from recli.shared.errors import InputError
from recli.shared.knowledge.names import canonical_name, is_wikidata_id
from recli.shared.text import TextFile

log = logging.getLogger("recli")

_Span = tuple[int, int]


class _Part(BaseModel):
    uri: str
    boundaries: _Span | None = None
    surfaceform: str | None = None


class _Triple(BaseModel):
    sentence_id: int
    subject: _Part
    predicate: _Part
    object: _Part


class _Document(BaseModel):
    docid: str
    text: str
    sentences_boundaries: list[_Span]
    triples: list[_Triple]


class Documents:
    """Reads files in turn, and counts the triples that are no examples."""

    def __init__(self) -> None:
        self._triples = self._examples = 0

    def entries(self, documents: Iterable[object]) -> Iterator[Entry]:
        for number, given in enumerate(documents, 1):
            try:
                document = validated(_Document, given)
                records = dict(filter(None, (_entry(document, t) for t in document.triples)))
            except InputError as error:
                yield f"document {number}", fails(error)
                continue
            self._triples += len(document.triples)
            self._examples += len(records)
            yield from ((f"document {number} ({name})", read) for name, read in records.items())

    def say_what_is_left_out(self) -> None:
        if others := self._triples - self._examples:
            log.info(
                "%s of T-REx's %s triples are no examples: they repeat another, or lack two "
                "Wikidata entities that are mentioned in one sentence.",
                *(f"{count:,}" for count in (others, self._triples)),
            )


def trex_entries(file: TextFile) -> Iterator[Entry]:
    documents = Documents()
    yield from documents.entries(item() for _, item in json_items(file))
    documents.say_what_is_left_out()


def _entry(document: _Document, triple: _Triple) -> Entry | None:
    """Under its id, which is the same whichever aligner found it."""
    if not 0 <= triple.sentence_id < len(document.sentences_boundaries):
        raise InputError(f"it has no sentence {triple.sentence_id}. Mend that triple.")
    start, end = document.sentences_boundaries[triple.sentence_id]
    text, claims = document.text[start:end], []
    ids = canonical_name(triple.subject.uri), canonical_name(triple.object.uri)
    for role, name in zip(("subject", "object"), ids, strict=True):
        part = getattr(triple, role)
        first, last = (at - start for at in part.boundaries or (start, start))
        if not (
            is_wikidata_id(name) and 0 <= first < last <= len(text) and text[first:last].strip()
        ):
            return None
        claims.append(Claim(role, f"{role}.boundaries", first, last, part.surfaceform or ""))
    if len(text) > MAX_SENTENCE_CHARACTERS:  # a list, and no sentence
        return None
    label, places = (
        canonical_name(triple.predicate.uri),
        ("{}-{}".format(*part.boundaries or ()) for part in (triple.subject, triple.object)),
    )
    example_id = ":".join([canonical_name(document.docid), *places, label])
    return example_id, partial(_record, text, claims, label, example_id, ids)


def _record(
    text: str, claims: list[Claim], label: str, example_id: str, ids: tuple[str, str]
) -> Record:
    return Record(sentence_at(text, claims), label, example_id, entities=ids)
