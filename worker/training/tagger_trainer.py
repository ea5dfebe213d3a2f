"""Trains the model that finds entities."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recli.shared import pulse
from recli.shared.datasets.annotated.document import Document, Entity
from recli.shared.datasets.annotated.matching import entity_matches
from recli.shared.datasets.annotated.passages import by_sentence
from recli.shared.datasets.annotated.sentences import sentences_of
from recli.shared.specs.tagger import TaggerShape
from recli.worker.inputs import devices
from recli.worker.inputs.ragged import offsets_of
from recli.worker.models.finetune.marking import Passes
from recli.worker.models.tagger import TaggerNetwork
from recli.worker.pipeline.tagging import Tagger, Tokenised, clash, in_stretches
from recli.worker.pipeline.tokens import joint_at, token_spans
from recli.worker.training.loop import WARM_UP_SHARE, TrainingLoop, rise_and_fall

_RARE = 0.02  # a share of the entities that is taken for slips
_OFTEN, _SELDOM = 10, 0.005  # a count of a joint within entities, and a share of that at their ends
_LONGEST = 60  # tokens


def shape_of(documents: Sequence[Document]) -> TaggerShape:
    entities = [(own.text, entity) for own in documents for entity in own.entities]
    cut = nested = 0
    for own in documents:
        bounds = {*chain(*token_spans(own.text, (0, len(own.text))))}
        cut += sum(not bounds >= {*entity.span} for entity in own.entities)
        nested += sum(clash(*pair, may_nest=False) for pair in pairwise(own.entities))
    by_letter = cut > _RARE * len(entities)
    lengths = [len(token_spans(text, entity.span, by_letter)) for text, entity in entities]
    longest = min(int(np.quantile(lengths or [1], 0.998, method="higher")) + 2, _LONGEST)
    types = sorted({entity.type for _, entity in entities})
    return TaggerShape(types, longest, by_letter, nested > _RARE * len(entities), _glued(entities))


def _glued(entities: Sequence[tuple[str, Entity]]) -> list[str]:
    """The joints that entities often hold, and hardly ever end at.

    An encoder's pieces may not show spaces, so it cannot learn that `Calif.` is one word.
    """
    within, at_an_end = Counter[str](), Counter[str]()
    for text, entity in entities:
        at_an_end.update(joint_at(text, at) for at in entity.span)
        touching = pairwise(token_spans(text, entity.span))
        within.update(joint_at(text, end) for (_, end), (start, _) in touching if end == start)
    often = (joint for joint, count in within.items() if count >= _OFTEN)
    return sorted(joint for joint in often if at_an_end[joint] <= _SELDOM * within[joint])


class Unseen:
    """Documents, cut into sentences as they would be if their entities were unknown."""

    def __init__(self, tagger: Tagger, documents: Sequence[Document]) -> None:
        self._tagger, self.documents = tagger, documents
        self._plain = [_cut(replace(own, entities=(), relations=())) for own in documents]

    @cached_property
    def _tokenised(self) -> list[Tokenised]:
        return self._tagger.tokenise(self._plain)

    def tagged(self) -> list[Document]:
        both = zip(self._plain, self._tagger.find_in(self._plain, self._tokenised), strict=True)
        return [replace(own, entities=found) for own, found in both]


def _cut(document: Document) -> Document:
    return replace(document, sentences=sentences_of(document))


class TaggerTrainer(TrainingLoop[list[Document]]):
    model: TaggerNetwork

    def __init__(
        self,
        make: Callable[[TaggerShape], Tagger],
        train: Sequence[Document],
        dev: Sequence[Document],
        epochs: int,
        seed: int,
        device: torch.device,
    ) -> None:
        super().__init__(epochs, seed, device)
        self.tagger = make(shape_of(train))
        self.model, self._dev = self.tagger.network, Unseen(self.tagger, dev)
        self._sentences = self.tagger.tokenise(cut := list(map(_cut, train)))
        entities = (some for own in cut for some in by_sentence(own.sentences or (), own.entities))
        self._gold = list(map(self._spans, self._sentences, entities))
        self._optimiser = torch.optim.AdamW(self.model.parameter_groups(), fused=True)
        self._steps = epochs * math.ceil(len(self._sentences) / self.model.config.batch_size)
        self._is_prepared = False

    def _spans(self, sentence: Tokenised, entities: list[Entity]) -> list[tuple[int, int, int]]:
        """Each one's first token, length and class. One that cuts a token takes all of it."""
        (starts, ends), shape, found = zip(*sentence.spans, strict=True), self.tagger.shape, []
        for entity in entities:
            first, end = bisect_right(ends, entity.start), bisect_left(starts, entity.end)
            if 0 < end - first <= shape.longest:
                found.append((first, end - first, 1 + shape.types.index(entity.type)))
        return found

    def _predict_dev(self) -> list[Document]:
        return self._dev.tagged()

    def _score_dev(self) -> tuple[float, list[Document]]:
        found = self._predict_dev()
        return entity_matches(self._dev.documents, found).f1, found

    def _train_epoch(self) -> float:
        if self.model.encoder is not None and not self._is_prepared:
            self.model.encoder.remember(self._passes())
            self._is_prepared = True
        units, size = np.arange(len(self._sentences)), self.model.config.batch_size
        return self._run_steps(units, size, self._update, self.model.encoder is not None)

    def _passes(self) -> Iterator[Passes]:
        for some in in_stretches(words := [own.words for own in self._sentences]):
            yield self.model.passes(words[some])[0]
            pulse.beat()

    @devices.whole_float32()
    def _update(self, numbers: np.ndarray) -> Tensor:
        self._begin_step(rise_and_fall(self._step, self._steps, WARM_UP_SHARE))
        words, losses = [self._sentences[n].words for n in numbers], []
        for some in in_stretches(words):
            logits = self.tagger.logits([self._sentences[n] for n in numbers[some]])
            classes = devices.upload(self._classes(numbers[some]), self._device)
            loss = functional.cross_entropy(logits, classes, reduction="sum") / len(numbers)
            loss.backward()
            losses.append(loss.detach())
        nn.utils.clip_grad_norm_(self.model.parameters(), 1)
        self._update_weights()
        return torch.stack(losses).sum()

    def _classes(self, numbers: np.ndarray) -> np.ndarray:
        words = [self._sentences[n].words for n in numbers]
        firsts, _ = self.model.spans(words)
        classes, starts = np.zeros_like(firsts), offsets_of([len(own.words) for own in words])
        for start, number in zip(starts.tolist(), numbers.tolist(), strict=False):
            for first, length, kind in self._gold[number]:
                classes[np.searchsorted(firsts, start + first) + length - 1] = kind
        return classes
