"""Token vectors from a frozen Hugging Face encoder: the mean of each token's word pieces."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers

from recli.shared import pulse
from recli.shared.errors import InputError
from recli.shared.host import quiet
from recli.shared.specs.pipeline import Encoding
from recli.worker.inputs.features import TokenVectors
from recli.worker.inputs.parses import Words
from recli.worker.inputs.pieces import Pieces, Pretrained, of_sentences, of_words
from recli.worker.inputs.ragged import offsets_of, select, similar_lengths
from recli.worker.pipeline.encode.onednn import use_onednn

_PIECES_PER_BATCH = 1024
# A piece's root mean square in a layer is brought within these. BERT's nearly always is. An encoder
# that normalises before its layers, as ModernBERT does, lets some grow a hundredfold.
_SIZES = (0.25, 1.0)

# Encoders that are known to use their linear layers only by calling them.
_ONEDNN_MODELS = {"bert", "distilbert", "roberta", "xlm-roberta", "electra", "mpnet"}


@dataclass(frozen=True)
class _Window:
    """A stretch of one sentence that fits the encoder."""

    ids: list[int]
    pieces: np.ndarray  # the places among them that give their vector to a token
    tokens: np.ndarray


@contextmanager
def _quietly() -> Iterator[None]:
    with quiet(logging.getLogger("transformers")), ExitStack() as stack:
        if transformers.logging.is_progress_bar_enabled():
            stack.callback(transformers.logging.enable_progress_bar)
            transformers.logging.disable_progress_bar()
        yield


@_quietly()
def load_pretrained(folder: Path, **for_tokenizer: bool) -> Pretrained:
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        folder, split_special_tokens=True, trust_remote_code=False, **for_tokenizer
    )
    if not tokenizer.is_fast:
        raise InputError(f"{folder} has no fast tokenizer, which alignment needs. Use another.")
    model = transformers.AutoModel.from_pretrained(
        folder, dtype=torch.float32, trust_remote_code=False
    )
    return Pretrained.of(
        model.get_encoder() if model.config.is_encoder_decoder else model, tokenizer
    )


class TransformerEncoder:
    def __init__(self, folder: Path, encoding: Encoding, device: torch.device) -> None:
        """Of its layers, 0 is the embeddings and 1 the first transformer layer."""
        pieces, layers = encoding.pieces, range(encoding.layers[0], encoding.layers[1] + 1)
        self._pieces = of_sentences if pieces == "sentence" else of_words
        self._is_bounded = encoding.scale == "bounded"
        # Word by word, a byte-level tokenizer needs the space to see each as the start of a word.
        options = {"add_prefix_space": True} if pieces == "words" else {}
        model, self._tokenizer, frame = load_pretrained(folder, **options)
        self._prefix, self._suffix, self._room = frame
        self._model, config = model.to(device).eval(), model.config
        if device.type == "cpu" and config.model_type in _ONEDNN_MODELS:
            use_onednn(self._model)
        self._layers, self._device, self._width = layers, device, config.hidden_size

    @_quietly()
    @torch.inference_mode()
    def encode(self, sentences: Sequence[Words]) -> TokenVectors:
        """One vector for each token. A sentence that repeats is encoded once."""
        number_of: dict[Words, int] = {}
        numbers = [number_of.setdefault(sentence, len(number_of)) for sentence in sentences]
        offsets = offsets_of([len(sentence.words) for sentence in number_of])
        windows = [
            window
            for pieces, start in zip(
                self._pieces(self._tokenizer, [*number_of]), offsets, strict=False
            )
            for window in self._windows(pieces, start)
        ]
        sums = torch.zeros(offsets[-1], self._width)
        lengths = np.array([len(window.ids) for window in windows])
        for group in similar_lengths(lengths, _PIECES_PER_BATCH):
            batch = [windows[number] for number in group]
            for window, states in zip(batch, self._run(batch), strict=True):
                sums.index_add_(0, torch.from_numpy(window.tokens), states[window.pieces])
            pulse.beat()
        counts = np.bincount(np.concatenate([window.tokens for window in windows]))
        vectors = sums.numpy() / counts[:, None].astype(np.float32)
        return TokenVectors(vectors, select(offsets, np.array(numbers))[0])

    def _windows(self, found: Pieces, first_token: int) -> Iterator[_Window]:
        """Long sentences get overlapping windows; a piece uses the one it is most central in."""
        done, margin, size = 0, self._room // 4, len(found.ids)
        while done < size:
            start = max(0, min(done - margin, size - self._room))
            end = min(start + self._room, size)
            until = end if end == size else end - margin
            kept = (done <= found.pieces) & (found.pieces < until)
            yield _Window(
                self._prefix + found.ids[start:end] + self._suffix,
                found.pieces[kept] + len(self._prefix) - start,
                found.tokens[kept] + first_token,
            )
            done = until

    def _run(self, batch: list[_Window]) -> torch.Tensor:
        ids = torch.full((len(batch), len(batch[-1].ids)), self._tokenizer.pad_token_id or 0)
        mask = torch.zeros_like(ids)
        for row, window in enumerate(batch):
            ids[row, : len(window.ids)] = torch.tensor(window.ids)
            mask[row, : len(window.ids)] = 1
        states = self._model(
            input_ids=ids.to(self._device),
            attention_mask=mask.to(self._device),
            output_hidden_states=True,
        ).hidden_states
        chosen = torch.stack([states[layer] for layer in self._layers])
        if self._is_bounded:
            size = chosen.norm(dim=-1, keepdim=True).clamp(min=1e-12) / self._width**0.5
            chosen *= size.clamp(*_SIZES) / size
        return chosen.mean(0).cpu()
