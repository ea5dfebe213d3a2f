"""Finds the triples in some parts of documents."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from recli.shared import pulse
from recli.shared.datasets.annotated.answers import is_joined
from recli.shared.datasets.annotated.document import UNTYPED, Document, Entity
from recli.shared.datasets.annotated.passages import (
    Passage,
    by_sentence,
    is_past_a_limit,
    passages_of,
)
from recli.shared.datasets.annotated.sentences import keeping_whole
from recli.shared.datasets.example import Example, Sentence
from recli.shared.datasets.labels import spelling_of
from recli.shared.errors import InputError
from recli.worker.extraction.finders import Finder
from recli.worker.extraction.parts import (
    COLUMNS,
    ID_COLUMNS,
    Found,
    Part,
    Triple,
    batches_of,
    by_document,
)
from recli.worker.inference.classifier import Ensemble
from recli.worker.inputs.examples import MASK
from recli.worker.pipeline.knowledge.new_pairs import Edits

_CHARACTERS_AT_ONCE = 500_000  # of the pairs' sentences, each of which counts for every pair


class _Pair(NamedTuple):
    part: int
    passage: Passage
    subject: int
    object: int
    types: tuple[str, str]  # as the model knows them


class Extractor:
    def __init__(
        self, model: Ensemble, finder: Finder, threshold: float | None, window: int | None = None
    ) -> None:
        self._model, self._finder, self._threshold = model, finder, threshold or 0.0
        manifest = model.manifest
        self.window = window or manifest.window
        self.columns = (*COLUMNS, *ID_COLUMNS * finder.has_ids)
        if manifest.negative_label not in manifest.labels and threshold is None:
            raise InputError(
                "This model has never seen a pair without a relation, so it would label every "
                "pair. Give --threshold, such as 0.9, or train one on data with no_relation rows."
            )
        if model.needs_ids and not finder.has_ids:
            raise InputError(
                "This model reads a knowledge graph, and needs each entity's id. Give --entities "
                "a list with the columns name and id."
            )
        self._joined = None if manifest.joined_types is None else {*manifest.joined_types}
        self.types = sorted({name.partition(" ")[2] for name in manifest.tags[MASK]} - {""})
        self._spellings = {spelling_of(name): name for name in self.types}
        self._knowledge = [member.knowledge(Edits()) for member in model.members]

    def known_type(self, name: str) -> str:
        """Empty for one that the model has not learnt."""
        if name in self.types:
            return name
        return "" if name == UNTYPED else self._spellings.get(spelling_of(name), "")

    def whole(self, documents: Iterable[Document]) -> Iterator[Found]:
        """One for each document."""
        batches = batches_of(documents, self.window)
        return by_document(part for batch in batches for part in self.extract(batch))

    def extract(self, parts: Sequence[Part]) -> list[Found]:
        found, passages = [], []
        entities = self._finder.find([part.document for part in parts])
        for part, own in zip(parts, entities, strict=True):
            (document, offset, size, is_last), text = part, part.document.text
            sentences = keeping_whole(document.sentences or (), own)
            grouped = by_sentence(sentences, own)
            spans = [(a + offset, b + offset) for a, b in sentences if a < size]
            crowded = [
                s for s, e in zip(spans, grouped, strict=False) if e[1:] and is_past_a_limit(s, e)
            ]
            kept = [entity.moved(offset) for entity in own if entity.start < size]
            found.append(Found(document.id, text[:size], is_last, spans, kept, [], crowded))
            passages.append(passages_of(text, sentences, grouped, self.window))
        for pairs in _in_turns(self._pairs(parts, passages)):
            for pair, label, confidence in self._related(pairs):
                found[pair.part].triples.append(
                    self._triple(parts[pair.part], pair, label, confidence)
                )
            pulse.beat()
        return found

    def _pairs(
        self, parts: Sequence[Part], passages: Sequence[Iterable[Passage]]
    ) -> Iterator[list[_Pair]]:
        """Those of each passage."""
        for number, (part, own) in enumerate(zip(parts, passages, strict=True)):
            for passage in (passage for passage in own if passage.span[0] < part.size):
                types = [self.known_type(entity.type) for entity in passage.entities]
                pairs = (
                    _Pair(number, passage, a, b, (types[a], types[b])) for a, b in passage.pairs()
                )
                yield [pair for pair in pairs if is_joined(pair.types, self._joined)]

    def _related(self, pairs: list[_Pair]) -> Iterator[tuple[_Pair, str, float]]:
        examples = []
        for _, passage, a, b, types in pairs:
            sentence = Sentence(passage.text, passage.places[a], passage.places[b], types)
            ids = passage.entities[a].id, passage.entities[b].id
            examples.append(Example("", sentence, "", "", ids))
        chances = self._model.chances(self._model.prepare(examples, self._knowledge))
        manifest, best = self._model.manifest, chances.argmax(1).tolist()
        for pair, number, confidence in zip(pairs, best, chances.max(1).tolist(), strict=True):
            label = manifest.labels[number]
            if label != manifest.negative_label and confidence >= self._threshold:
                yield pair, label, confidence

    def _triple(self, part: Part, pair: _Pair, label: str, confidence: float) -> Triple:
        def about(entity: Entity) -> tuple[str, int, str]:
            return text[entity.start : entity.end], part.offset + entity.start, entity.type

        text, entities = part.document.text, pair.passage.entities
        subject, object = entities[pair.subject], entities[pair.object]
        values = [part.document.id, *about(subject), *about(object), label, confidence]
        values += [text[slice(*pair.passage.span)], subject.id or None, object.id or None]
        return dict(zip(self.columns, values, strict=False))


def _in_turns(passages: Iterable[list[_Pair]]) -> Iterator[list[_Pair]]:
    """A passage's pairs stay together, unless they alone are too many."""
    turn, size = list[_Pair](), 0
    for pairs in filter(None, passages):
        each = len(pairs[0].passage.text)
        most = max(_CHARACTERS_AT_ONCE // each, 1)
        for some in (pairs[start : start + most] for start in range(0, len(pairs), most)):
            if turn and size + each * len(some) > _CHARACTERS_AT_ONCE:
                yield turn
                turn, size = [], 0
            turn += some
            size += each * len(some)
    if turn:
        yield turn
