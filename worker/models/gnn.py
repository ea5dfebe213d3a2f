"""The model `gnn`: two graph layers, then a linear classifier on the two entities."""

import numpy as np
from torch import Tensor, nn

from shared.hyperparameters import Hyperparameters
from worker.graphs.examples import ExampleGraphs
from worker.graphs.receptive_field import ReceptiveFields
from worker.models.classifier import Classifier, GraphLayers, needs_whole_graphs
from worker.models.dropout import dropout
from worker.models.messages import rows_of
from worker.training.features import FeatureTable


class GraphClassifier(Classifier):
    def __init__(
        self, graphs: ExampleGraphs, features: FeatureTable, labels: int, settings: Hyperparameters
    ) -> None:
        super().__init__(graphs, features, labels, settings)
        widths = [features.width, settings.hidden, settings.hidden]
        self.layers = GraphLayers(settings.layer, graphs.graph.types, widths)
        self.output = nn.Linear(2 * settings.hidden, labels)

    def read(self, graphs: ExampleGraphs, features: FeatureTable) -> None:
        super().read(graphs, features)
        self._fields = ReceptiveFields(graphs, needs_whole_graphs(self.settings.layer))

    def forward(self, examples: np.ndarray) -> tuple[Tensor, float]:
        batch = self._fields.batch(examples)
        nodes = self.layers(self.vectors(batch.nodes), batch.blocks, self.dropout_rate)
        pairs = rows_of(nodes, batch.entities.ravel()).view(len(examples), -1)
        return self.output(dropout(pairs, self.dropout_rate)), 0
