"""Baselines without a graph: two feed-forward layers and a classifier, on the two entities."""

from torch import Tensor, nn

from recli.shared.specs.models import ModelConfig
from recli.worker.inputs.batches import Batch, Reach
from recli.worker.models.backends.dropout import dropout
from recli.worker.models.network import Network, Shape


class WordsNetwork(Network):
    reach = Reach.ENTITY_TOKENS

    def __init__(self, config: ModelConfig, shape: Shape) -> None:
        super().__init__(config)
        widths = (2 * shape.width, config.hidden)
        self.layers = nn.ModuleList(nn.Linear(width, config.hidden) for width in widths)
        self.output = nn.Linear(config.hidden, shape.labels)

    def forward(self, batch: Batch) -> tuple[Tensor, float]:
        values = batch.vectors.view(len(batch), -1)
        for layer in self.layers:
            values = layer(dropout(values, self.dropout_rate)).relu()
        return self.output(dropout(values, self.dropout_rate)), 0


class EntitiesNetwork(WordsNetwork):
    reach = Reach.ENTITY_NODES
