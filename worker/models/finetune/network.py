"""A classifier on each entity's marker and mean vector, and on its node after two graph layers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recli.shared import pulse
from recli.shared.specs.finetune import FinetuneConfig
from recli.worker.inputs import devices
from recli.worker.inputs.batches import Batch, Batches, Reach
from recli.worker.inputs.examples import MASK
from recli.worker.inputs.graph import SELF_LOOP
from recli.worker.inputs.ragged import expand, numbered, offsets_of
from recli.worker.models.backends.dropout import dropout
from recli.worker.models.backends.messages import largest_of_rows, on_device_of, rows_of, sum_rows
from recli.worker.models.finetune.encoders import make_encoder
from recli.worker.models.finetune.marking import Marker, Passes, Reading
from recli.worker.models.finetune.pairwise import PairwiseClassifier
from recli.worker.models.finetune.precision import is_native
from recli.worker.models.finetune.weights import leave_out_frozen, parameter_groups
from recli.worker.models.layers.stack import GraphLayers
from recli.worker.models.network import Network, Shape

_VECTORS = 4  # of an example: two markers and two mentions
_UNMARKED_AT_ONCE = 4096
_SAFE_LEAD = 0.6  # of one logit over the next. Rounding moves it by about 0.01, seldom by 0.5


class FinetuneNetwork(Network):
    config: FinetuneConfig
    longest_gradient = 1.0
    has_long_epochs = True

    def __init__(self, config: FinetuneConfig, shape: Shape) -> None:
        super().__init__(config)
        assert shape.encoder
        with torch.random.fork_rng(devices=[]):
            pretrained = shape.encoder()
        self._marker = Marker(pretrained, config.markers)
        self.encoder = make_encoder(pretrained, config)
        if config.markers == "none":  # then more pairs cost next to nothing
            self.predicted_at_once = _UNMARKED_AT_ONCE
        self.layers, self.reach = None, Reach.ENTITY_TOKENS
        if {*shape.edge_types} - {SELF_LOOP}:
            widths = [shape.width, config.hidden, config.hidden]
            self.layers = GraphLayers(config.layer, shape.edge_types, widths)
            self.reach = Reach.GRAPH if self.layers[0].reads_whole_graphs else Reach.TWO_HOPS
        nodes = 2 * config.hidden * (self.layers is not None)
        self.output: nn.Module
        if config.classifier == "pairwise":
            widths = [2 * shape.width, shape.width + nodes]
            self.output = PairwiseClassifier(widths[0], widths[1], shape.labels, shape.tags[MASK])
        else:
            self.output = nn.Linear(_VECTORS * shape.width + nodes, shape.labels)
        leave_out_frozen(self)

    def forward(self, batch: Batch) -> tuple[Tensor, float]:
        passes, readings = self._marker.mark(batch.passages)
        bags, is_pairwise = self._bags(batch, readings), self.config.classifier == "pairwise"
        pieces, sizes = np.concatenate([own for own, _ in bags]), np.hstack([n for _, n in bags])
        between, widths = _between(batch, readings) if is_pairwise else (pieces[:0], sizes[:0])
        wanted, places = np.unique(np.concatenate([pieces, between]), return_inverse=True)
        states = self.encoder(passes, wanted)
        shares = on_device_of(states, 1 / np.repeat(sizes, sizes))
        means = sum_rows(states, places[: len(pieces)], offsets_of(sizes)[:-1], shares)
        pairs, rest = means[: _VECTORS * len(batch)].view(len(batch), _VECTORS, -1), []
        if self.layers is not None:
            assert batch.field
            # A token's own vector is zero, and a knowledge graph's node has no pieces.
            nodes = batch.vectors + means[_VECTORS * len(batch) :]
            nodes = self.layers(nodes, batch.field.blocks, self.dropout_rate)
            rest.append(rows_of(nodes, batch.field.entities.ravel()).view(len(batch), -1))
        if not is_pairwise:
            read = torch.cat([pairs.flatten(1), *rest], 1)
            return self.output(dropout(read, self.dropout_rate)), 0
        rest.append(largest_of_rows(states, places[len(pieces) :], offsets_of(widths)[:-1]))
        entities = [pairs[:, role::2].flatten(1) for role in range(2)]
        return self.output(entities, torch.cat(rest, 1), batch.passages, self.dropout_rate), 0

    def _bags(self, batch: Batch, readings: list[Reading]) -> list[tuple[np.ndarray, Any]]:
        """Pieces to average, and how many go into each mean: the examples', then the nodes'."""
        bags: list[tuple[np.ndarray, Any]] = []
        for own, passage in zip(readings, batch.passages, strict=True):
            bags += [(own.openings, [1, 1]), _pieces_of(own, *np.transpose(passage.spans))]
        if self.layers is not None:
            nodes = np.split(batch.places, offsets_of(batch.lengths)[1:-1])
            bags += [_pieces_of(own, at, at + 1) for own, at in zip(readings, nodes, strict=True)]
        return bags

    def prepare(self, batches: Batches, examples: np.ndarray) -> None:
        def stretches() -> Iterator[Passes]:
            for some in self._stretches(batches, examples):
                yield self._marker.mark([batches.graphs.passages[n] for n in examples[some]])[0]
                pulse.beat()

        self.encoder.remember(stretches())

    def rough_logits(self, batches: Batches, examples: np.ndarray, parts: int) -> np.ndarray | None:
        """In training's precision. Close calls are made again in float32."""
        if self.config.precision != "bfloat16" or not is_native(next(self.output.parameters())):
            return None
        with self.encoder.rounding():
            logits = self.logits(batches, examples, parts)
        is_close = (logits > logits.max(1, keepdims=True) - _SAFE_LEAD).sum(1) > 1
        if is_close.any():
            logits[is_close] = self.logits(batches, examples[is_close], parts)
        return logits

    def parameter_groups(self) -> list[dict[str, Any]]:
        head = (own for own in (self.output, self.layers) if own is not None)
        return parameter_groups(self.config, head, self.encoder.trained_layers())

    def units(self, batches: Batches, examples: np.ndarray) -> np.ndarray:
        if self.config.batch_unit == "pairs":
            return super().units(batches, examples)
        texts = (batches.graphs.passages[number].text.text for number in examples.tolist())
        return numbered(texts)[1]

    def chunks(self, batches: Batches, examples: np.ndarray) -> list[np.ndarray]:
        """By length, so that long sentences need no more memory than short ones."""
        is_gpu = batches.features.device.type in devices.BATCHED_DEVICES
        limit = self.config.pieces_at_once(self.encoder.depth, is_gpu)
        passages = [batches.graphs.passages[number] for number in examples.tolist()]
        order, lengths = self._marker.arranged(passages)
        ends = np.cumsum(lengths)
        owners = (ends - 1) * np.ceil(ends[-1] / limit) // ends[-1]
        return np.split(order, np.flatnonzero(np.diff(owners)) + 1)

    @property
    def typed(self) -> bool:
        return self.layers is not None and super().typed


def _pieces_of(own: Reading, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each of these ranges of tokens."""
    first, last = np.searchsorted(own.tokens, [starts, ends])
    return own.pieces[expand(first, last - first)[0]], last - first


def _between(batch: Batch, readings: list[Reading]) -> tuple[np.ndarray, np.ndarray]:
    """The pieces between each pair's mentions, and how many each has."""
    found = []
    for own, passage in zip(readings, batch.passages, strict=True):
        (_, one), (_, other) = spans = passage.spans
        first, last = np.searchsorted(own.tokens, [min(one, other), max(spans)[0]])
        found.append(own.pieces[first:last])
    return np.concatenate(found), np.array(list(map(len, found)))
