"""What a split of a corpus's pairs means for training, and for its documents."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from recli.shared.datasets.annotated.corpus import AnnotatedCorpus
from recli.shared.datasets.annotated.document import Document
from recli.shared.datasets.corpus import DEV, NOWHERE, SPLIT_OF, TEST, TRAIN, Split
from recli.shared.datasets.identity import identity_of
from recli.shared.datasets.splitting import DEV_SHARE, TEST_SHARE
from recli.shared.hashing import content_key


class Excerpt(NamedTuple):
    """A document, or the part of one that lies in one split."""

    places: str  # a digit for each fold, or else one: its place in `SPLITS`, or 3 for none
    document: Document

    def stored(self) -> dict[str, Any]:
        own = self.document
        return {"document_id": own.id, "places": self.places, "text": own.text} | {
            "annotations": own.stored()
        }


def thinned(corpus: AnnotatedCorpus, split: Split) -> Split:
    """Train loses what no model is asked about. Dev and test stay whole."""
    types = corpus.type_pairs()
    if split.folds:
        return replace(split, folds=[_thinned(corpus, types, places) for places in split.folds])
    places = _thinned(corpus, types, split.places)
    if not (lost := int(((places != split.places) & corpus.is_reached).sum())):
        return replace(split, places=places)
    note = f"Training leaves out {lost:,} negatives whose types no relation joins."
    return Split(places, [*split.notes, note])


def _thinned(corpus: AnnotatedCorpus, types: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Of the pairs of types that nothing joins, it keeps as many as there are relations.

    A model then knows them if it is given entities without types.
    """
    places = given.copy()
    places[(given == TRAIN) & ~corpus.is_reached] = NOWHERE
    is_train = places == TRAIN
    is_related = is_train & corpus.is_telling
    idle = np.flatnonzero(is_train & ~np.isin(types, types[is_related]))
    shuffled = np.random.RandomState(0).permutation(idle)  # this generator will never change
    places[shuffled[is_related.sum() :]] = NOWHERE
    return places


def excerpts_of(corpus: AnnotatedCorpus, split: Split, seed: int) -> list[Excerpt]:
    """A document goes where its pairs went. One without any is dealt by its text."""
    by_fold = np.array(split.folds or [split.places])
    firsts = np.flatnonzero(np.diff(corpus.passage_numbers, prepend=-1))
    placed: list[dict[int, np.ndarray]] = [{} for _ in corpus.documents]
    of_passages = np.minimum.reduceat(by_fold, firsts, 1).T
    for (number, passage), places in zip(corpus.passages, of_passages, strict=True):
        placed[number].setdefault(passage.span[0], places)
    excerpts = []
    for number, (document, own) in enumerate(zip(corpus.documents, placed, strict=True)):
        if not own:
            excerpts.append(Excerpt(_dealt(document, len(split.folds), seed), document))
            continue
        every = np.array([*own.values()])
        if ((every == (least := every.min(0))) | (every == NOWHERE)).all():
            excerpts.append(Excerpt(_digits(least), document))
        else:  # there were too few documents to split
            excerpts += _parts(corpus, number, own)
    return excerpts


def _parts(
    corpus: AnnotatedCorpus, number: int, placed: dict[int, np.ndarray]
) -> Iterator[Excerpt]:
    """A sentence without pairs goes with the one before it."""
    document, places, sentences = corpus.documents[number], placed[min(placed)], []
    for span in corpus.sentences[number]:
        sentences.append((_digits(places := placed.get(span[0], places)), span))
    for digits, run in groupby(sentences, lambda own: own[0]):
        spans = [span for _, span in run]
        start, end = spans[0][0], spans[-1][1]
        relations = [
            own._replace(subject=own.subject.moved(-start), object=own.object.moved(-start))
            for own in document.relations
            if start <= min(own.subject.start, own.object.start) < end
        ]
        entities = [own.moved(-start) for own in document.entities if start <= own.start < end]
        given = document.sentences and [(a - start, b - start) for a, b in spans]
        part = Document(document.id, document.text[start:end], entities, relations, given)
        yield Excerpt(digits, part)


def _digits(places: np.ndarray) -> str:
    return "".join(map(str, places.tolist()))


def _dealt(document: Document, folds: int, seed: int) -> str:
    def draw(turn: int) -> float:
        return int(content_key(identity_of(document.text), seed, turn)[:8], 16) / 16**8

    def rest(turn: int) -> int:
        return DEV if draw(turn) < DEV_SHARE else TRAIN

    if folds:
        tested = int(draw(0) * folds)
        return "".join(str(TEST if fold == tested else rest(fold + 1)) for fold in range(folds))
    if document.split:
        return str(SPLIT_OF.index(document.split))
    return str(TEST if draw(0) < TEST_SHARE else rest(1))
