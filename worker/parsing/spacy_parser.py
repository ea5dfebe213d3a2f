"""Tokens that respect the entities' boundaries, and one dependency tree for each sentence."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import spacy
from spacy.tokens import Doc

from shared.datasets.example import Sentence
from worker.graphs.parses import ROOT, Parses

# All but the last of a run of spaces, and a space before closing punctuation.
_SPARE_SPACE = re.compile(r"\s(?=\s|[.,;:!?]+(?:\s|$))")


class SpacyParser:
    def __init__(self, model: Path) -> None:
        self._pipeline = spacy.load(
            model, enable=["tok2vec", "parser"], exclude=["ner", "lemmatizer"]
        )

    def parse(self, sentences: Sequence[Sentence]) -> Parses:
        docs, spans = zip(*map(self._tokenise, sentences), strict=True)
        return Parses.join(
            [
                Parses(
                    words=[token.text for token in doc],
                    relations=[token.dep_ for token in doc],
                    offsets=np.array([0, len(doc)]),
                    heads=np.array([ROOT if t.head.i == t.i else t.head.i for t in doc]),
                    spans=np.array(bounds).reshape(1, 2, 2),
                )
                for doc, bounds in zip(self._pipeline.pipe(docs), spans, strict=True)
            ]
        )

    def _tokenise(self, sentence: Sentence) -> tuple[Doc, list[int]]:
        """The tokens, and the four token numbers at which the entities start and end."""
        text, bounds = _regular_spacing(sentence)
        pieces: list[tuple[int, int, str | None]] = []
        for token in self._pipeline.tokenizer(text):
            start, end = token.idx, token.idx + len(token)
            cuts = sorted({start, end} | {bound for bound in bounds if start < bound < end})
            # The tokenizer knows that "n't" is "not", and the parser was trained on that.
            norm = token.norm_ if len(cuts) == 2 else None
            pieces += [(left, right, norm) for left, right in pairwise(cuts)]
        doc = Doc(
            self._pipeline.vocab,
            words=[text[start:end] for start, end, _ in pieces],
            spaces=[text.startswith(" ", end) for _, end, _ in pieces],
            sent_starts=[number == 0 for number in range(len(pieces))],
        )
        for token, (_, _, norm) in zip(doc, pieces, strict=True):
            if norm is not None:
                token.norm_ = norm
        starts = [start for start, _, _ in pieces]
        return doc, [bisect_left(starts, bound) for bound in bounds]


def _regular_spacing(sentence: Sentence) -> tuple[str, list[int]]:
    """The parser reads spaces as features, so `Paris .` must become `Paris.` to parse alike."""
    removed = [match.start() for match in _SPARE_SPACE.finditer(sentence.text)]
    text = re.sub(r"\s", " ", _SPARE_SPACE.sub("", sentence.text))
    bounds = (*sentence.subject, *sentence.object)
    return text, [bound - bisect_left(removed, bound) for bound in bounds]
