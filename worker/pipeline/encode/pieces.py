"""A sentence's word pieces, and which of its tokens each belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from recli.worker.inputs.parses import Words
from recli.worker.inputs.ragged import expand, offsets_of


@dataclass(frozen=True)
class Pieces:
    """Piece `pieces[i]` is part of token `tokens[i]`. Both ascend, and every token has a piece."""

    ids: list[int]
    pieces: np.ndarray
    tokens: np.ndarray


def of_sentences(tokenizer: Any, sentences: Sequence[Words]) -> list[Pieces]:
    """The pieces of the running text, which is what an encoder has learnt from."""
    encoded = tokenizer(
        [sentence.text for sentence in sentences],
        add_special_tokens=False,
        return_offsets_mapping=True,
    )
    found = []
    for sentence, ids, offsets in zip(
        sentences, encoded.input_ids, encoded.offset_mapping, strict=True
    ):
        starts, ends = np.array(offsets or [(0, 0)]).T
        places = np.array(sentence.places())
        first = np.searchsorted(np.maximum.accumulate(ends), places[:, 0], side="right")
        last = np.searchsorted(starts, places[:, 1])
        # A token that the tokenizer deletes, as it does a zero-width space, takes the next piece.
        first = first.clip(max=len(starts) - 1)
        found.append(
            Pieces(ids or [_unknown(tokenizer)], *expand(first, (last - first).clip(min=1)))
        )
    return found


def of_words(tokenizer: Any, sentences: Sequence[Words]) -> list[Pieces]:
    """Each token's own pieces, one after another."""
    found = []
    for sentence in sentences:
        encoded = tokenizer([*sentence.words], is_split_into_words=True, add_special_tokens=False)
        by_word: list[list[int]] = [[] for _ in sentence.words]
        for piece, word in zip(encoded.input_ids, encoded.word_ids(), strict=True):
            by_word[word].append(piece)
        by_word = [own or [_unknown(tokenizer)] for own in by_word]
        offsets = offsets_of([len(own) for own in by_word])
        ids = [piece for own in by_word for piece in own]
        found.append(Pieces(ids, *expand(offsets[:-1], np.diff(offsets))))
    return found


def _unknown(tokenizer: Any) -> int:
    return tokenizer.unk_token_id or 0
