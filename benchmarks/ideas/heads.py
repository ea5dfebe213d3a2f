"""The ideas of A-GCN and RIFRE, each added to `finetune` with its markers and its classifier."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.utils import softmax

from recli.shared.specs.finetune import FinetuneConfig
from recli.worker.inputs.batches import Batch
from recli.worker.inputs.ragged import owner_of
from recli.worker.inputs.receptive_field import Block
from recli.worker.models.backends.messages import on_device_of, rows_of
from recli.worker.models.finetune.marking import Passes
from recli.worker.models.finetune.network import FinetuneNetwork
from recli.worker.models.layers.layer import Layer
from recli.worker.models.network import Shape

_ROUNDS, _ATTENTION_WIDTH = 2, 128


class AttentiveLayer(Layer):
    """Tian et al. 2021: a type's vector enters both an edge's attention and its message."""

    typed = True

    def __init__(self, types: Sequence[str], inputs: int, outputs: int) -> None:
        super().__init__()
        self.types, self.linear = nn.Embedding(len(types), inputs), nn.Linear(inputs, outputs)
        nn.init.normal_(self.types.weight, std=0.1)

    def forward(self, nodes: Tensor, block: Block) -> Tensor:
        source, target, kind = block.listed_edges()
        types, targets = rows_of(self.types.weight, kind), on_device_of(nodes, target)
        senders, receivers = rows_of(nodes, source), rows_of(nodes, block.outputs[target])
        scores = (senders * receivers + types * types).sum(1) / nodes.shape[1] ** 0.5
        messages = softmax(scores, targets)[:, None] * (senders + types)
        sums = nodes.new_zeros(len(block.outputs), nodes.shape[1]).index_add(0, targets, messages)
        return self.linear(sums)


class AttentiveNetwork(FinetuneNetwork):
    def __init__(self, config: FinetuneConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        assert self.layers
        for number, width in enumerate((shape.width, config.hidden)):
            self.layers[number] = AttentiveLayer(shape.edge_types, width, config.hidden)


class _Fusion(nn.Module):
    """Nodes of one kind attend to all of the other kind, and a gate takes the result in."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = (nn.Linear(width, _ATTENTION_WIDTH) for _ in range(2))
        self.value, self.gate = nn.Linear(width, width), nn.Linear(2 * width, 1)

    def forward(self, nodes: Tensor, others: Tensor) -> Tensor:
        scores = self.query(nodes) @ self.key(others).T / _ATTENTION_WIDTH**0.5
        update = nodes + self.value(scores.softmax(1) @ others)
        gate = self.gate(torch.cat([nodes, update], 1)).sigmoid()
        return gate * update + (1 - gate) * nodes


class _LabelNodes(nn.Module):
    """Zhao et al. 2021: a node for each label, which the pieces and the labels update in turn."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.labels = nn.Parameter(0.5 * torch.randn(labels, width))
        self.to_pieces = nn.ModuleList(_Fusion(width) for _ in range(_ROUNDS))
        self.to_labels = nn.ModuleList(_Fusion(width) for _ in range(_ROUNDS))
        self.score = nn.Sequential(
            nn.Linear(width, _ATTENTION_WIDTH), nn.Tanh(), nn.Linear(_ATTENTION_WIDTH, 1)
        )

    def forward(self, pieces: Tensor) -> tuple[Tensor, Tensor]:
        """One sentence's new pieces, and a score from each label's node."""
        labels: Tensor = self.labels
        for to_pieces, to_labels in zip(self.to_pieces, self.to_labels, strict=True):
            pieces = to_pieces(pieces, labels)
            labels = to_labels(labels, pieces)
        return pieces, self.score(labels)[:, 0]


class LabelNodeNetwork(FinetuneNetwork):
    def __init__(self, config: FinetuneConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        self.label_nodes = _LabelNodes(shape.width, shape.labels)
        self._scores, self._encode = torch.empty(0), self.encoder.forward
        self.encoder.forward = self._fused  # type: ignore[method-assign]

    def forward(self, batch: Batch) -> tuple[Tensor, float]:
        passes, readings = self._marker.mark(batch.passages)
        owners = owner_of(passes.offsets, np.array([own.pieces[0] for own in readings]))
        return super().forward(batch)[0] + rows_of(self._scores, owners), 0

    def _fused(self, passes: Passes, wanted: np.ndarray) -> Tensor:
        states = self._encode(passes, np.arange(len(passes.ids)))
        sentences = states.split(passes.lengths.tolist())
        pieces, scores = zip(*map(self.label_nodes, sentences), strict=True)
        self._scores = torch.stack(scores)
        return rows_of(torch.cat(pieces), wanted)

    def parameter_groups(self) -> list[dict[str, Any]]:
        own = {"params": list(self.label_nodes.parameters()), "lr": self.config.lr}
        return [*super().parameter_groups(), own]


class AttentiveConfig(FinetuneConfig):
    network = "benchmarks.ideas.heads:AttentiveNetwork"


class LabelNodeConfig(FinetuneConfig):
    network = "benchmarks.ideas.heads:LabelNodeNetwork"
