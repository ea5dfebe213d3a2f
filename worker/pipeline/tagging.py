"""Finds a sentence's entities with a trained tagger."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recli.shared import pulse
from recli.shared.datasets.annotated.document import Document, Entity
from recli.shared.datasets.example import MAX_SENTENCE_CHARACTERS, Span
from recli.shared.specs.finetune import FinetuneConfig
from recli.shared.specs.pipeline import Features, Lookup, Text
from recli.shared.specs.settings import Params
from recli.shared.specs.tagger import TaggerShape
from recli.worker.inputs.parses import Words
from recli.worker.inputs.ragged import offsets_of, owner_of
from recli.worker.models.tagger import TaggerNetwork
from recli.worker.pipeline.steps import Pipeline
from recli.worker.pipeline.tokens import joined_spans, token_spans, words_at

_TOKENS_AT_ONCE = 800


class Tokenised(NamedTuple):
    """A sentence as a tagger reads it."""

    words: Words
    spans: list[Span]  # of its tokens, in their document
    reaches: list[Span]  # how far an entity goes that begins or ends with each
    vectors: np.ndarray | None  # frozen ones


class Tagger:
    def __init__(
        self, pipeline: Pipeline, features: Features, params: Params, shape: TaggerShape
    ) -> None:
        self._pipeline, self._features, self.shape = pipeline, features, shape
        encoder = pipeline.encoder_to_train(features)
        if isinstance(features, Text):
            width = features.width * bool(encoder)
        else:
            width = self._vectors([Words(("a",), (False,))])[0].shape[1]
        self.network = TaggerNetwork(FinetuneConfig.of(params), shape, width, encoder)
        self.network.to(pipeline.device)

    def tokenise(self, documents: Sequence[Document]) -> list[Tokenised]:
        """Their sentences, which have been found."""
        sentences = [(own.text, span) for own in documents for span in own.sentences or ()]
        spans = [
            token_spans(text, (a, min(b, a + MAX_SENTENCE_CHARACTERS)), self.shape.by_letter)
            for text, (a, b) in sentences
        ]
        words = [words_at(text, own) for (text, _), own in zip(sentences, spans, strict=True)]
        both, glued = zip(sentences, spans, strict=True), {*self.shape.glued}
        reaches = [joined_spans(text, own, glued) for (text, _), own in both]
        if isinstance(self._features, Text):
            return [Tokenised(*own, None) for own in zip(words, spans, reaches, strict=True)]
        vectors = [own for some in in_stretches(words) for own in self._vectors(words[some])]
        return list(map(Tokenised, words, spans, reaches, vectors, strict=True))

    def logits(self, sentences: Sequence[Tokenised]) -> Tensor:
        given = [own.vectors for own in sentences if own.vectors is not None]
        vectors = torch.from_numpy(np.concatenate(given)) if given else None
        frozen = None if vectors is None else vectors.to(self._pipeline.device, torch.float32)
        return self.network([own.words for own in sentences], frozen)

    def find_in(
        self, documents: Sequence[Document], sentences: Sequence[Tokenised]
    ) -> list[list[Entity]]:
        """Each document's entities. `sentences` are what `tokenise` has made of them."""
        found = iter(self._find(sentences))
        return [[*chain(*islice(found, len(own.sentences or ())))] for own in documents]

    @torch.no_grad()
    def _find(self, sentences: Sequence[Tokenised]) -> list[list[Entity]]:
        """Of spans that clash, the likelier one stays."""
        self.network.eval()
        found: list[list[Entity]] = [[] for _ in sentences]
        for some in in_stretches(words := [own.words for own in sentences]):
            chances, kinds = (
                t.cpu().numpy() for t in self.logits(sentences[some]).softmax(1).max(1)
            )
            firsts, lengths = self.network.spans(words[some])
            places = [span for own in sentences[some] for span in own.reaches]
            offsets = offsets_of([len(own.words) for own in words[some]])
            owners, marked = owner_of(offsets, firsts) + some.start, np.flatnonzero(kinds)
            for n in marked[np.argsort(-chances[marked], kind="stable")].tolist():
                first, last = firsts.item(n), firsts.item(n) + lengths.item(n) - 1
                entity = Entity(places[first][0], places[last][1], self.shape.types[kinds[n] - 1])
                own = found[owners.item(n)]
                if not any(clash(entity, other, self.shape.nests) for other in own):
                    own.append(entity)
            pulse.beat()
        return list(map(sorted, found))

    def _vectors(self, sentences: Sequence[Words]) -> list[np.ndarray]:
        """In half precision, since training keeps them all."""
        loaded = self._pipeline.load(self._features)
        if isinstance(self._features, Lookup):
            found = loaded.look_up([word for own in sentences for word in own.words])
        else:
            found = loaded.encode(sentences)
        cuts = offsets_of([len(own.words) for own in sentences])[1:-1]
        return np.split(found.vectors[found.rows].astype(np.float16), cuts)


def clash(one: Entity, other: Entity, may_nest: bool) -> bool:
    overlap = one.start < other.end and other.start < one.end
    nests = (one.start - other.start) * (one.end - other.end) <= 0 and one.span != other.span
    return overlap and not (may_nest and nests)


def in_stretches(sentences: Sequence[Words], tokens: int = _TOKENS_AT_ONCE) -> Iterator[slice]:
    start, size = 0, 0
    for number, sentence in enumerate(sentences):
        if size and size + len(sentence.words) > tokens:
            yield slice(start, number)
            start, size = number, 0
        size += len(sentence.words)
    if size:
        yield slice(start, len(sentences))
