"""The model `pooled-gcn` (Zhang, Qi and Manning 2018), which the thesis puts semantic graphs in."""

import numpy as np
import torch
from torch import Tensor, nn

from recli.shared.specs.models import PooledConfig
from recli.worker.inputs.batches import Batch, Reach
from recli.worker.inputs.examples import MASK, NER, POS
from recli.worker.inputs.ragged import expand, offsets_of
from recli.worker.models.backends.dropout import dropout
from recli.worker.models.backends.messages import largest_of_rows, on_device_of, rows_of
from recli.worker.models.layers.bilstm import BiLSTM
from recli.worker.models.layers.stack import GraphLayers
from recli.worker.models.network import Network, Shape


class PooledNetwork(Network):
    config: PooledConfig

    def __init__(self, config: PooledConfig, shape: Shape) -> None:
        super().__init__(config)
        self.reach = Reach.SENTENCE if config.bilstm else Reach.GRAPH
        sizes, hidden = [len(names) for names in shape.tags], config.hidden
        self.masks = nn.Embedding(sizes[MASK], shape.width) if config.mask_entities else None
        self.tags = nn.ModuleList(
            nn.Embedding(sizes[column], config.tag_width)
            for column in (POS, NER)
            if config.tag_width
        )
        for embedding in filter(None, [self.masks, *self.tags]):
            nn.init.normal_(embedding.weight, std=0.4)  # as GloVe's vectors
        width = shape.width + 2 * config.tag_width
        self.bilstm = BiLSTM(width, hidden) if config.bilstm else None
        widths = [2 * hidden if config.bilstm else width, *[hidden] * config.layers]
        self.layers = GraphLayers(config.layer, shape.edge_types, widths, averages=True)
        self.output = nn.Sequential(
            *(nn.Linear(3 * hidden, hidden), nn.ReLU()),
            *(nn.Linear(hidden, hidden), nn.ReLU()),
            nn.Linear(hidden, shape.labels),
        )

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        nodes, field, spans = self._inputs(batch), batch.field, batch.spans
        assert field
        if self.bilstm is not None:
            states = self.bilstm(dropout(nodes, self.dropout_rate), batch.lengths)
            nodes = rows_of(states, np.flatnonzero(batch.kept))
        nodes = self.layers(nodes, field.blocks[:1] * self.config.layers, self.dropout_rate)

        # Mentions are always kept, so their tokens lie around the entity's as in the sentence.
        firsts, sizes = field.entities + spans[..., 0], spans[..., 1] - spans[..., 0]
        starts = np.column_stack([field.offsets[:-1], firsts]).ravel()
        lengths = np.column_stack([np.diff(field.offsets), sizes]).ravel()
        pooled = largest_of_rows(nodes, expand(starts, lengths)[0], offsets_of(lengths)[:-1])
        penalty = self.config.pooling_l2 * pooled[::3].square().sum(1).mean()
        return self.output(pooled.view(len(batch), -1)), penalty

    def _inputs(self, batch: Batch) -> Tensor:
        words, tags = batch.vectors, on_device_of(batch.vectors, batch.tags)
        if self.masks is not None:
            mentions = on_device_of(words, np.flatnonzero(batch.tags[:, MASK]))
            words = words.index_copy(0, mentions, self.masks(tags[mentions, MASK]))
        return torch.cat([words, *(table(tags[:, n]) for n, table in enumerate(self.tags))], 1)
