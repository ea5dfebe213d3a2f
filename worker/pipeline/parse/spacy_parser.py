"""Tokens that respect the entities' boundaries, with their tags and a tree for each sentence."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import spacy
from spacy.tokens import Doc

from recli.shared.datasets.example import Sentence
from recli.shared.datasets.tokens import Tokens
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
        prepared = [self._tokenise(sentence) for sentence in sentences]
        distinct = list(dict.fromkeys(pieces for pieces, _ in prepared))
        docs = dict(zip(distinct, self._pipeline.pipe(map(self._doc, distinct)), strict=True))
        return Parses.join(
            [
                _parses(sentence, docs[pieces], bounds)
                for sentence, (pieces, bounds) in zip(sentences, prepared, strict=True)
            ]
        )

    def _tokenise(self, sentence: Sentence) -> tuple[tuple[_Piece, ...], list[int]]:
        """The tokens, and the four token numbers at which the entities start and end."""
        text, moved = regular_spacing(sentence.text)
        bounds = [moved(bound) for bound in (*sentence.subject, *sentence.object)]
        # The tokenizer knows that "n't" is "not", and the parser was trained on that.
        norms = {(t.idx, t.idx + len(t)): t.norm_ for t in self._pipeline.tokenizer(text)}
        if sentence.tokens:
            places = [(moved(a), moved(b - 1)) for a, b in pairwise(sentence.tokens.starts())]
        else:
            places = [
                place
                for start, end in norms
                for place in pairwise(sorted({start, end, *(b for b in bounds if start < b < end)}))
            ]
        pieces = (_Piece(text[a:b], text.startswith(" ", b), norms.get((a, b))) for a, b in places)
        starts = [start for start, _ in places]
        return tuple(pieces), [bisect_left(starts, bound) for bound in bounds]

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


def _parses(sentence: Sentence, doc: Doc, bounds: list[int]) -> Parses:
    """What the data gives comes first."""
    given = sentence.tokens or Tokens([])
    if given.heads:
        heads, relations = np.array(given.heads) - 1, list(given.relations or ["dep"] * len(doc))
    else:
        heads = np.array([ROOT if token.head.i == token.i else token.head.i for token in doc])
        relations = [token.dep_ for token in doc]
    return Parses(
        words=[token.text for token in doc],
        relations=relations,
        lemmas=[token.lemma_ or token.text for token in doc],
        pos=list(given.pos or (token.tag_ or token.pos_ for token in doc)),
        ner=list(given.ner or (token.ent_type_ or "O" for token in doc)),
        types=list(sentence.types),
        offsets=np.array([0, len(doc)]),
        heads=heads,
        spans=np.array(bounds).reshape(1, 2, 2),
        spaces=np.array([bool(token.whitespace_) for token in doc]),
    )
