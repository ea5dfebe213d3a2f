"""A network that classifies every short span of a sentence as an entity of some type, or none."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recli.shared.specs.finetune import FinetuneConfig
from recli.shared.specs.tagger import TaggerShape
from recli.worker.inputs.parses import Words
from recli.worker.inputs.pieces import Pretrained, of_sentences
from recli.worker.inputs.ragged import expand, offsets_of
from recli.worker.models.backends.dropout import dropout
from recli.worker.models.backends.messages import largest_of_rows, on_device_of, rows_of, sum_rows
from recli.worker.models.backends.products import Linear, activated
from recli.worker.models.finetune.encoders import make_encoder
from recli.worker.models.finetune.marking import Passes
from recli.worker.models.finetune.weights import leave_out_frozen, parameter_groups
from recli.worker.models.layers.bilstm import BiLSTM

_WIDTH, _SPELLING_WIDTH, _SPELLINGS = 256, 64, 1 << 15
_PARTS = 5  # what a token gives a span: two as its first, two as its last, and one from within
_LEAD_OF_NONE = 5.0  # at the start of training, since few spans are entities


class TaggerNetwork(nn.Module):
    """It trains an encoder. Or else BiLSTMs read the words' spelling, and any frozen vectors."""

    def __init__(
        self,
        config: FinetuneConfig,
        shape: TaggerShape,
        width: int,
        encoder: Callable[[], Pretrained] | None,
    ) -> None:
        """`width` is that of the encoder or of the frozen vectors, or 0."""
        super().__init__()
        self.config, self._longest, self.encoder, self.spelling = config, shape.longest, None, None
        if encoder:
            with torch.random.fork_rng(devices=[]):
                self._pretrained = encoder()
            self.encoder = make_encoder(self._pretrained, config)
        if shape.by_letter or not encoder:
            self.spelling = nn.Parameter(torch.zeros(_SPELLINGS, _SPELLING_WIDTH))
            width += _SPELLING_WIDTH * len(_spelling(""))
        self.narrow = None if encoder else Linear(width, _WIDTH)
        self.context = nn.ModuleList(BiLSTM(_WIDTH, _WIDTH // 2) for _ in range(2 * (not encoder)))
        self.parts = Linear(width if encoder else _WIDTH, _PARTS * _WIDTH)
        self.lengths = nn.Parameter(0.3 * torch.randn(shape.longest, _WIDTH))
        self.types = nn.Linear(_WIDTH, 1 + len(shape.types))
        self.types.bias.data[0] = _LEAD_OF_NONE
        leave_out_frozen(self)

    def spans(self, sentences: Sequence[Words]) -> tuple[np.ndarray, np.ndarray]:
        """Each one's first token, numbered across the sentences, and its length."""
        sizes = np.array([len(sentence.words) for sentence in sentences])
        left = np.repeat(offsets_of(sizes)[1:], sizes) - np.arange(sizes.sum())
        lengths, firsts = expand(np.ones_like(left), left.clip(max=self._longest))
        return firsts, lengths

    def forward(self, sentences: Sequence[Words], vectors: Tensor | None) -> Tensor:
        """The logits of `spans`. Class 0 is no entity."""
        rate, inputs = self.config.dropout * self.training, [] if vectors is None else [vectors]
        if self.encoder is not None:
            passes, pieces, sizes = self.passes(sentences)
            wanted, places = np.unique(pieces, return_inverse=True)
            states = self.encoder(passes, wanted)
            shares = on_device_of(states, 1 / np.repeat(sizes, sizes))
            inputs.append(sum_rows(states, places, offsets_of(sizes)[:-1], shares))
        if self.spelling is not None:
            rows = np.array([_spelling(word) for own in sentences for word in own.words])
            # Whole features drop out, so that it learns to do without a word that it knows.
            kept = dropout(self.spelling.new_ones(rows.size, 1), rate)
            inputs.append((rows_of(self.spelling, rows.ravel()) * kept).view(len(rows), -1))
        tokens = torch.cat(inputs, 1)
        if self.narrow is not None:
            tokens = self.narrow(dropout(tokens, rate))
            sizes = np.array([len(sentence.words) for sentence in sentences])
            for lstm in self.context:
                tokens = tokens + lstm(dropout(tokens, rate), sizes)
        parts = self.parts(dropout(tokens, rate)).split([2 * _WIDTH, 2 * _WIDTH, _WIDTH], 1)
        firsts, lengths = self.spans(sentences)
        first, left = rows_of(parts[0], firsts).chunk(2, 1)
        last, right = rows_of(parts[1], firsts + lengths - 1).chunk(2, 1)
        within = largest_of_rows(
            parts[2].contiguous(), expand(firsts, lengths)[0], offsets_of(lengths)[:-1]
        )
        hidden = first + last + left * right + within + rows_of(self.lengths, lengths - 1)
        return self.types(dropout(activated(functional.gelu, hidden), rate))

    def passes(self, sentences: Sequence[Words]) -> tuple[Passes, np.ndarray, np.ndarray]:
        """With each token's pieces in turn, and their counts. A long sentence takes several."""
        (prefix, suffix, room), passes, pieces, sizes = self._pretrained.frame, [], [], []
        done, frame = 0, len(prefix + suffix)
        for own in of_sentences(self._pretrained.tokenizer, sentences):
            pieces.append(done + len(prefix) + own.pieces + own.pieces // room * frame)
            sizes.append(np.bincount(own.tokens))
            for start in range(0, len(own.ids), room):
                passes.append(prefix + own.ids[start : start + room] + suffix)
                done += len(passes[-1])
        ids, lengths = np.concatenate(passes), np.array(list(map(len, passes)))
        positions = expand(np.zeros_like(lengths), lengths)[0]
        whole = Passes(ids, positions, np.zeros_like(ids), offsets_of(lengths))
        return whole, np.concatenate(pieces), np.concatenate(sizes)

    def parameter_groups(self) -> list[dict[str, Any]]:
        own = nn.ParameterList(self.parameters(recurse=False))
        head = [own, *(child for child in self.children() if child is not self.encoder)]
        layers = [] if self.encoder is None else self.encoder.trained_layers()
        return parameter_groups(self.config, head, layers)


@lru_cache(1 << 16)
def _spelling(word: str) -> list[int]:
    kinds = "".join(
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )
    shape, lower = re.sub(r"(.)\1{3,}", r"\1\1\1\1", kinds), word.lower()
    features = enumerate((lower, lower[:3], lower[-3:], shape))
    return [crc32(feature.encode(), number) % _SPELLINGS for number, feature in features]
