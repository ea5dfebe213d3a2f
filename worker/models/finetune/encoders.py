"""Runs a pretrained encoder on a batch's passes, and says which of its layers are trained."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recli.shared.specs.finetune import FinetuneConfig, can_pack
from recli.worker.inputs import devices
from recli.worker.inputs.pieces import Pretrained, first_position
from recli.worker.inputs.ragged import similar_lengths
from recli.worker.models.backends.dropout import dropout
from recli.worker.models.backends.messages import on_device_of, rows_of
from recli.worker.models.backends.products import activated
from recli.worker.models.finetune.marking import Passes
from recli.worker.models.finetune.precision import MixedLinears, linear
from recli.worker.models.finetune.remembered import Remembered

_PADDED_ON_A_CPU = 256  # pieces in a group of like length. A GPU takes far more in a kernel
_PADDED_ON_A_GPU = 16_384

# A layer's query, key, value, their output and its norm, and then the feed-forward part.
_BERT_PARTS = attrgetter(
    *(f"attention.self.{name}" for name in ("query", "key", "value")),
    *("attention.output.dense", "attention.output.LayerNorm", "intermediate.dense"),
    *("intermediate.intermediate_act_fn", "output.dense", "output.LayerNorm"),
)
_DISTILBERT_PARTS = attrgetter(
    *(f"attention.{name}_lin" for name in ("q", "k", "v", "out")),
    *("sa_layer_norm", "ffn.lin1", "ffn.activation", "ffn.lin2", "output_layer_norm"),
)


class _Padding:
    """The passes in groups of like length, each padded to its longest."""

    def __init__(self, passes: Passes, device: torch.device) -> None:
        lengths = passes.lengths
        size = _PADDED_ON_A_GPU if device.type in devices.BATCHED_DEVICES else _PADDED_ON_A_CPU
        self.pieces, self.is_real = [], []  # for each group, a row for each pass
        for group in similar_lengths(lengths, size):
            places = np.arange(lengths[group[-1]])
            self.is_real.append(is_real := places < lengths[group, None])
            self.pieces.append(passes.offsets[group, None] + places * is_real)
        self.padded = np.concatenate(self.pieces, axis=None)
        real = np.flatnonzero(np.concatenate(self.is_real, axis=None))
        self.place_of = real[np.argsort(self.padded[real])]  # each piece's, among the padded


class Encoder(nn.Module):
    """Any encoder, through its own code. The embeddings and the lower layers stay frozen."""

    def __init__(self, pretrained: Pretrained, config: FinetuneConfig) -> None:
        super().__init__()
        self.model: Any = pretrained.model
        self._config, self._pad = config, pretrained.tokenizer.pad_token_id or 0
        self._rounds = False
        depth = getattr(self.model.config, "num_hidden_layers", None)
        lists = (own for own in self.model.modules() if isinstance(own, nn.ModuleList))
        # ALBERT has one layer, which it repeats.
        self._layers = list(next((own for own in lists if len(own) == depth), [self.model]))
        self.depth: int = depth or len(self._layers)
        self._frozen = len(self._layers) - config.layers_to_train(len(self._layers))
        self.model.requires_grad_(False)
        for layer in self.trained_layers():
            layer.requires_grad_(True)
        self.model.get_input_embeddings().requires_grad_(False)
        for module in self.model.modules():
            if isinstance(module, nn.Dropout):
                module.p = config.dropout

    def trained_layers(self) -> list[nn.Module]:
        return self._layers[self._frozen :]

    def forward(self, passes: Passes, wanted: np.ndarray) -> Tensor:
        """The last layer's vectors of the `wanted` pieces."""
        padding, states = _Padding(passes, device := self.model.device), []
        for pieces, is_real in zip(padding.pieces, padding.is_real, strict=True):
            ids = devices.upload(np.where(is_real, passes.ids[pieces], self._pad), device)
            mask = devices.upload(is_real, device, torch.int64)
            with MixedLinears() if self._is_mixed else nullcontext():
                found = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
            states.append(found.flatten(0, 1))
        return rows_of(torch.cat(states), padding.place_of[wanted])

    def remember(self, stretches: Iterable[Passes]) -> None:
        """Is given passes that training will give it again and again."""

    @contextmanager
    def rounding(self) -> Iterator[None]:
        """Predictions then have training's precision."""
        self._rounds = True
        try:
            yield
        finally:
            self._rounds = False

    @property
    def _is_mixed(self) -> bool:
        """Predictions are in float32, so that they do not depend on a batch's other examples."""
        return (self.training or self._rounds) and self._config.precision == "bfloat16"


class PackedEncoder(Encoder):
    """BERT and its like. Only attention sees padding, and the last layer only the wanted pieces."""

    def __init__(self, pretrained: Pretrained, config: FinetuneConfig) -> None:
        super().__init__(pretrained, config)
        self._lower = range(min(self._frozen, self.depth - 1))
        self._remembered = Remembered(self._lower_states)

    def remember(self, stretches: Iterable[Passes]) -> None:
        if self._config.remembers(self.depth) and self.model.device.type == "cpu":
            for passes in stretches:
                if not self._remembered.add(passes):
                    break

    def forward(self, passes: Passes, wanted: np.ndarray) -> Tensor:
        if self.training and self._remembered:
            upper = range(len(self._lower), self.depth)
            return self._through(upper, self._remembered(passes), passes, wanted)
        return self._through(range(self.depth), self._embedded(passes), passes, wanted)

    def _lower_states(self, passes: Passes) -> Tensor:
        return self._through(self._lower, self._embedded(passes), passes)

    def _through(
        self, layers: range, states: Tensor, passes: Passes, wanted: np.ndarray | None = None
    ) -> Tensor:
        padding, masks = _Padding(passes, states.device), []
        for pieces, is_real in zip(padding.pieces, padding.is_real, strict=True):
            keys, sees = passes.groups[pieces][:, None, None], is_real[:, None, None]
            if keys.any():
                sees = sees & ((keys == 0) | (keys == keys.swapaxes(2, 3)))
            masks.append(on_device_of(states, np.where(sees, 0, -np.inf)))
        padded, every = (on_device_of(states, own) for own in (padding.padded, padding.place_of))
        parts = _DISTILBERT_PARTS if self.model.config.model_type == "distilbert" else _BERT_PARTS
        for number in layers:
            layer = self._layers[number]
            query, key, value, output, norm, widen, activation, narrow, last_norm = parts(layer)
            rate = self._config.dropout * (self.training and number >= self._frozen)
            projected = [self._linear(own, states) for own in (query, key, value)]
            attended = self._attention([own.index_select(0, padded) for own in projected], masks)
            if wanted is not None and number == layers[-1]:
                states, every = rows_of(states, wanted), rows_of(every, wanted)
            states = norm(
                states + dropout(self._linear(output, attended.index_select(0, every)), rate)
            )
            inner = activated(activation, self._linear(widen, states))
            states = last_norm(states + dropout(self._linear(narrow, inner), rate))
        return states

    @torch.no_grad()
    def _embedded(self, passes: Passes) -> Tensor:
        """As sentences of one piece each, whose positions are given."""
        embeddings, device = self.model.embeddings.eval(), self.model.device
        first = first_position(self.model)
        ids, positions = (
            devices.upload(own[:, None], device) for own in (passes.ids, passes.positions + first)
        )
        states = embeddings(input_ids=ids, position_ids=positions)[:, 0]
        return getattr(self.model, "embeddings_project", nn.Identity())(states)  # ELECTRA's

    def _attention(self, projected: list[Tensor], masks: list[Tensor]) -> Tensor:
        heads, results = self.model.config.num_attention_heads, []
        sizes = [len(mask) * mask.shape[-1] for mask in masks]
        for mask, *rows in zip(masks, *(own.split(sizes) for own in projected), strict=True):
            query, key, value = (
                own.view(len(mask), mask.shape[-1], heads, -1).transpose(1, 2) for own in rows
            )
            found = functional.scaled_dot_product_attention(query, key, value, mask)
            results.append(found.transpose(1, 2).reshape(len(rows[0]), -1))
        return torch.cat(results)

    def _linear(self, module: nn.Linear, rows: Tensor) -> Tensor:
        return linear(rows, module.weight, module.bias, self._is_mixed)


def make_encoder(pretrained: Pretrained, config: FinetuneConfig) -> Encoder:
    config.check_suits(described := pretrained.model.config.to_dict())
    return (PackedEncoder if can_pack(described) else Encoder)(pretrained, config)
