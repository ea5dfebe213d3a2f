"""Token vectors from a frozen Hugging Face encoder: the mean of each token's word pieces."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from shared.downloads.encoders import Encoder, fetch_encoder
from shared.errors import InputError
from shared.settings import Settings
from worker.features.onednn import use_onednn
from worker.graphs.ragged import offsets_of, select, similar_lengths
from worker.training.features import TokenVectors

_PIECES_PER_BATCH = 1024
_LONGEST_WINDOW = 512

# Encoders that are known to use their linear layers only by calling them.
_ONEDNN_MODELS = {"bert", "distilbert", "roberta", "xlm-roberta", "electra", "mpnet"}


@dataclass(frozen=True)
class _Window:
    """A stretch of one sentence that fits the encoder."""

    pieces: list[int]
    kept: slice  # the pieces that take their vector from this window
    tokens: np.ndarray  # the token of each kept piece


class TransformerEncoder:
    def __init__(self, folder: Path, layers: Sequence[int], device: torch.device) -> None:
        """`layers` are averaged: 0 is the embeddings, and 1 the first transformer layer."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        # Byte-level tokenizers need the space to see each token as the start of a word.
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, add_prefix_space=True, split_special_tokens=True, trust_remote_code=False
        )
        if not self._tokenizer.is_fast:
            raise InputError(f"{folder} has no fast tokenizer, which alignment needs. Use another.")
        model = transformers.AutoModel.from_pretrained(
            folder, dtype=torch.float32, trust_remote_code=False
        )
        config = model.config
        self._model = (
            (model.get_encoder() if config.is_encoder_decoder else model).to(device).eval()
        )
        if device.type == "cpu" and config.model_type in _ONEDNN_MODELS:
            use_onednn(self._model)
        self._layers, self._device, self._width = layers, device, config.hidden_size

        probe = self._tokenizer(["a"], is_split_into_words=True)
        inner = [i for i, word in enumerate(probe.word_ids()) if word is not None]
        self._prefix, self._suffix = probe.input_ids[: inner[0]], probe.input_ids[inner[-1] + 1 :]
        positions = getattr(config, "max_position_embeddings", _LONGEST_WINDOW)
        longest = min(self._tokenizer.model_max_length, positions, _LONGEST_WINDOW)
        self._room = longest - len(self._prefix) - len(self._suffix)

    @torch.inference_mode()
    def encode(self, sentences: Sequence[Sequence[str]]) -> TokenVectors:
        """One vector for each token. A sentence that repeats is encoded once."""
        number_of: dict[tuple[str, ...], int] = {}
        numbers = [number_of.setdefault(tuple(words), len(number_of)) for words in sentences]
        offsets = offsets_of([len(words) for words in number_of])
        windows = [
            window
            for words, start in zip(number_of, offsets, strict=False)
            for window in self._windows(words, start)
        ]
        sums = torch.zeros(offsets[-1], self._width)
        lengths = np.array([len(window.pieces) for window in windows])
        for group in similar_lengths(lengths, _PIECES_PER_BATCH):
            batch = [windows[number] for number in group]
            for window, states in zip(batch, self._run(batch), strict=True):
                sums.index_add_(0, torch.from_numpy(window.tokens), states[window.kept])
        pieces = np.bincount(np.concatenate([window.tokens for window in windows]))
        vectors = sums.numpy() / pieces[:, None].astype(np.float32)
        return TokenVectors(vectors, select(offsets, np.array(numbers))[0])

    def _windows(self, words: Sequence[str], first_token: int) -> Iterator[_Window]:
        """Long sentences get overlapping windows; a piece uses the one it is most central in."""
        encoded = self._tokenizer(list(words), is_split_into_words=True, add_special_tokens=False)
        by_word: list[list[int]] = [[] for _ in words]
        for piece, word in zip(encoded.input_ids, encoded.word_ids(), strict=True):
            by_word[word].append(piece)
        # A word can have no pieces: BERT's tokenizer deletes a zero-width space.
        by_word = [pieces or [self._tokenizer.unk_token_id or 0] for pieces in by_word]
        pieces = [piece for word in by_word for piece in word]
        tokens = first_token + np.repeat(np.arange(len(words)), [len(word) for word in by_word])

        done, margin = 0, self._room // 4
        while done < len(pieces):
            start = max(0, min(done - margin, len(pieces) - self._room))
            end = min(start + self._room, len(pieces))
            until = end if end == len(pieces) else end - margin
            shift = len(self._prefix) - start
            yield _Window(
                self._prefix + pieces[start:end] + self._suffix,
                slice(done + shift, until + shift),
                tokens[done:until],
            )
            done = until

    def _run(self, batch: list[_Window]) -> torch.Tensor:
        ids = torch.full((len(batch), len(batch[-1].pieces)), self._tokenizer.pad_token_id or 0)
        mask = torch.zeros_like(ids)
        for row, window in enumerate(batch):
            ids[row, : len(window.pieces)] = torch.tensor(window.pieces)
            mask[row, : len(window.pieces)] = 1
        states = self._model(
            input_ids=ids.to(self._device),
            attention_mask=mask.to(self._device),
            output_hidden_states=True,
        ).hidden_states
        return torch.stack([states[layer] for layer in self._layers]).mean(0).cpu()


def load_encoder(
    features: Mapping[str, Any], settings: Settings, device: torch.device
) -> TransformerEncoder:
    """`features` names the `encoder`, and its first and last `layers`."""
    first, last = features["layers"]
    folder = fetch_encoder(Encoder(**features["encoder"]), settings)
    return TransformerEncoder(folder, range(first, last + 1), device)
