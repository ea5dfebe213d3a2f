"""Baselines without a graph: two feed-forward layers and a classifier, on the two entities."""

import numpy as np
from torch import Tensor, nn

from shared.hyperparameters import Hyperparameters
from worker.graphs.examples import ExampleGraphs
from worker.models.classifier import Classifier
from worker.models.dropout import dropout
from worker.training.features import FeatureTable


class WordsClassifier(Classifier):
    """`words-mlp` reads the tokens that stand for the entities."""

    def __init__(
        self, graphs: ExampleGraphs, features: FeatureTable, labels: int, settings: Hyperparameters
    ) -> None:
        super().__init__(graphs, features, labels, settings)
        widths = (2 * features.width, settings.hidden)
        self.layers = nn.ModuleList(nn.Linear(width, settings.hidden) for width in widths)
        self.output = nn.Linear(settings.hidden, labels)

    def forward(self, examples: np.ndarray) -> tuple[Tensor, float]:
        values = self.vectors(self._nodes(examples).ravel()).view(len(examples), -1)
        for layer in self.layers:
            values = layer(dropout(values, self.dropout_rate)).relu()
        return self.output(dropout(values, self.dropout_rate)), 0

    def _nodes(self, examples: np.ndarray) -> np.ndarray:
        return self.graphs.entities[examples]


class KnowledgeClassifier(WordsClassifier):
    """`kg-mlp` reads their knowledge-graph nodes, which are last in a graph without paths."""

    def _nodes(self, examples: np.ndarray) -> np.ndarray:
        return self.graphs.offsets[examples + 1, None] - [2, 1]
