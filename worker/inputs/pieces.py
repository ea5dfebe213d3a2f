"""A sentence's word pieces, and which of its tokens each belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from recli.worker.inputs.parses import Words
from recli.worker.inputs.ragged import expand, offsets_of

_LONGEST_WINDOW = 512


class Frame(NamedTuple):
    """The special pieces around a text, and how many of its own fit between them."""

    prefix: list[int]
    suffix: list[int]
    room: int


class Pretrained(NamedTuple):
    """A Hugging Face encoder."""

    model: Any
    tokenizer: Any
    frame: Frame

    @classmethod
    def of(cls, model: Any, tokenizer: Any) -> "Pretrained":
        probe = tokenizer(["a"], is_split_into_words=True)
        inner = [i for i, word in enumerate(probe.word_ids()) if word is not None]
        prefix, suffix = probe.input_ids[: inner[0]], probe.input_ids[inner[-1] + 1 :]
        most = getattr(model.config, "max_position_embeddings", -1)  # XLNet's is -1, for no limit
        positions = most - first_position(model) if most > 0 else _LONGEST_WINDOW
        longest = min(tokenizer.model_max_length, positions, _LONGEST_WINDOW)
        return cls(model, tokenizer, Frame(prefix, suffix, longest - len(prefix) - len(suffix)))


def first_position(model: Any) -> int:
    """RoBERTa's positions start after its padding's id."""
    embeddings = getattr(model, "embeddings", None)
    counts_on = hasattr(embeddings, "position_embeddings") and hasattr(embeddings, "padding_idx")
    return model.embeddings.padding_idx + 1 if counts_on else 0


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
        verbose=False,  # about a text that is too long, which its reader cuts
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
            Pieces(ids or [unknown_piece(tokenizer)], *expand(first, (last - first).clip(min=1)))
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
        by_word = [own or [unknown_piece(tokenizer)] for own in by_word]
        offsets = offsets_of([len(own) for own in by_word])
        ids = [piece for own in by_word for piece in own]
        found.append(Pieces(ids, *expand(offsets[:-1], np.diff(offsets))))
    return found


def unknown_piece(tokenizer: Any) -> int:
    return tokenizer.unk_token_id or 0
