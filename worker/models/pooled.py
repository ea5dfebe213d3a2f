"""The model `pooled-gcn` (Zhang, Qi and Manning 2018), which the thesis puts semantic graphs in."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.hyperparameters import Hyperparameters
from worker.graphs.examples import MASK, NER, POS, ExampleGraphs
from worker.graphs.ragged import expand, offsets_of, select
from worker.graphs.receptive_field import ReceptiveFields
from worker.models.bilstm import BiLSTM
from worker.models.classifier import Classifier, GraphLayers
from worker.models.dropout import dropout
from worker.models.messages import on_device_of, rows_of
from worker.training.features import FeatureTable


class PooledClassifier(Classifier):
    def __init__(
        self, graphs: ExampleGraphs, features: FeatureTable, labels: int, settings: Hyperparameters
    ) -> None:
        super().__init__(graphs, features, labels, settings)
        sizes, hidden = [len(names) for names in graphs.tag_names], settings.hidden
        self.masks = nn.Embedding(sizes[MASK], features.width) if settings.mask_entities else None
        self.tags = nn.ModuleList(
            nn.Embedding(sizes[column], settings.tag_width)
            for column in (POS, NER)
            if settings.tag_width
        )
        for embedding in filter(None, [self.masks, *self.tags]):
            nn.init.normal_(embedding.weight, std=0.4)  # as GloVe's vectors
        width = features.width + 2 * settings.tag_width
        self.bilstm = BiLSTM(width, hidden) if settings.bilstm else None
        widths = [2 * hidden if settings.bilstm else width, *[hidden] * settings.layers]
        self.layers = GraphLayers(settings.layer, graphs.graph.types, widths, averages=True)
        self.output = nn.Sequential(
            *(nn.Linear(3 * hidden, hidden), nn.ReLU()),
            *(nn.Linear(hidden, hidden), nn.ReLU()),
            nn.Linear(hidden, labels),
        )

    def read(self, graphs: ExampleGraphs, features: FeatureTable) -> None:
        super().read(graphs, features)
        self._fields = ReceptiveFields(graphs, whole=True)

    def forward(self, examples: np.ndarray) -> tuple[Tensor, Tensor]:
        batch = self._fields.batch(examples)
        if self.bilstm is None:
            nodes = self._inputs(batch.nodes)
        else:  # it reads the tokens that pruning has removed too
            every, example = select(self.graphs.offsets, examples)
            inputs = dropout(self._inputs(every), self.dropout_rate)
            states = self.bilstm(inputs, np.bincount(example))
            nodes = rows_of(states, np.flatnonzero(self.graphs.kept[every]))
        nodes = self.layers(nodes, batch.blocks[:1] * self.settings.layers, self.dropout_rate)

        # Mentions are never pruned, so their tokens lie around the entity's as in the sentence.
        spans = self.graphs.spans[examples]
        mention_starts = batch.entities - (self.graphs.entities[examples] - spans[..., 0])
        starts = np.column_stack([batch.offsets[:-1], mention_starts]).ravel()
        lengths = np.column_stack([np.diff(batch.offsets), spans[..., 1] - spans[..., 0]]).ravel()
        pooled = functional.embedding_bag(
            on_device_of(nodes, expand(starts, lengths)[0]),
            nodes,
            on_device_of(nodes, offsets_of(lengths)[:-1]),
            mode="max",
        )
        penalty = self.settings.pooling_l2 * pooled[::3].square().sum(1).mean()
        return self.output(pooled.view(len(examples), -1)), penalty

    def _inputs(self, nodes: np.ndarray) -> Tensor:
        words = self.vectors(nodes)
        tags = on_device_of(words, self.graphs.tags[nodes])
        if self.masks is not None:
            mentions = on_device_of(words, np.flatnonzero(self.graphs.tags[nodes, MASK]))
            words = words.index_copy(0, mentions, self.masks(tags[mentions, MASK]))
        return torch.cat([words, *(table(tags[:, n]) for n, table in enumerate(self.tags))], 1)
