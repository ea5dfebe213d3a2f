"""Tokens that respect the entities' boundaries, with their tags and a tree for each sentence."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import spacy
from spacy.tokens import Doc

from recli.shared.datasets.example import Sentence, Span
from recli.shared.errors import InputError
from recli.worker.inputs.parses import ROOT, Parses
from recli.worker.pipeline.parse.spacing import regular_spacing


class _Piece(NamedTuple):
    word: str
    has_space: bool
    norm: str | None


class SpacyParser:
    def __init__(self, model: Path) -> None:
        try:
            self._pipeline = spacy.load(model)
        except (ImportError, OSError, ValueError) as error:
            raise InputError(
                f"The parser in {model} does not load: {str(error).strip()}\n"
                "Install what it asks for, or name another with --parser."
            ) from error

    def parse(self, sentences: Sequence[Sentence]) -> Parses:
        """Rows that share their tokens are parsed once."""
        numbers: dict[tuple[_Piece, ...], int] = {}

        @cache
        def cut(text: str, places: tuple[Span, ...]) -> int:
            norms = usual(text)
            pieces = (
                _Piece(text[a:b], text.startswith(" ", b), norms.get((a, b))) for a, b in places
            )
            return numbers.setdefault(tuple(pieces), len(numbers))

        spaced, usual, prepared = cache(regular_spacing), cache(self._norms), []
        for sentence in sentences:
            text, moved = spaced(sentence.text)
            bounds = [moved(bound) for bound in (*sentence.subject, *sentence.object)]
            if sentence.tokens:
                places = [(moved(a), moved(b - 1)) for a, b in pairwise(sentence.tokens.starts())]
            else:
                places = _cut_at(bounds, list(usual(text)))
            tokens = [bisect_left(places, (bound,)) for bound in bounds]
            prepared.append((cut(text, tuple(places)), tokens))
        parsed = list(map(_parses, self._pipeline.pipe(map(self._doc, numbers))))
        return Parses.join(
            [
                _of_example(parsed[number], sentence, tokens)
                for sentence, (number, tokens) in zip(sentences, prepared, strict=True)
            ]
        )

    def _norms(self, text: str) -> dict[Span, str]:
        """By token. The tokenizer knows that "n't" is "not", and the parser was trained on that."""
        return {(t.idx, t.idx + len(t)): t.norm_ for t in self._pipeline.tokenizer(text)}

    def _doc(self, pieces: tuple[_Piece, ...]) -> Doc:
        doc = Doc(
            self._pipeline.vocab,
            words=[piece.word for piece in pieces],
            spaces=[piece.has_space for piece in pieces],
            sent_starts=[number == 0 for number in range(len(pieces))],
        )
        for token, piece in zip(doc, pieces, strict=True):
            if piece.norm is not None:
                token.norm_ = piece.norm
        return doc


def _cut_at(bounds: list[int], places: list[Span]) -> list[Span]:
    for bound in bounds:
        if (at := bisect_left(places, (bound,)) - 1) >= 0 and bound < places[at][1]:
            places[at : at + 1] = (places[at][0], bound), (bound, places[at][1])
    return places


def _parses(doc: Doc) -> Parses:
    return Parses(
        words=[token.text for token in doc],
        relations=[token.dep_ for token in doc],
        lemmas=[token.lemma_ or token.text for token in doc],
        pos=[token.tag_ or token.pos_ for token in doc],
        ner=[token.ent_type_ or "O" for token in doc],
        types=[],
        offsets=np.array([0, len(doc)]),
        heads=np.array([ROOT if token.head.i == token.i else token.head.i for token in doc]),
        spans=np.empty((0, 2, 2)),
        spaces=np.array([bool(token.whitespace_) for token in doc]),
    )


def _of_example(parsed: Parses, sentence: Sentence, bounds: list[int]) -> Parses:
    """`bounds` are the tokens at which its entities start and end. What the data gives stays."""
    own: dict[str, Any] = {"types": [*sentence.types], "spans": np.array(bounds).reshape(1, 2, 2)}
    if given := sentence.tokens:
        own |= {"pos": list(given.pos or parsed.pos), "ner": list(given.ner or parsed.ner)}
        if given.heads:
            own["heads"] = np.array(given.heads) - 1
            own["relations"] = list(given.relations or ["dep"] * len(given.words))
    return replace(parsed, **own)
