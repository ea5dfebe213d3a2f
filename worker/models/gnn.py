"""The model `gnn`: two graph layers, then a linear classifier on the two entities."""

from torch import Tensor, nn

from recli.shared.specs.models import GnnConfig
from recli.worker.inputs.batches import Batch, Reach
from recli.worker.models.backends.dropout import dropout
from recli.worker.models.backends.messages import rows_of
from recli.worker.models.layers.stack import GraphLayers
from recli.worker.models.network import Network, Shape


class GnnNetwork(Network):
    def __init__(self, config: GnnConfig, shape: Shape) -> None:
        super().__init__(config)
        widths = [shape.width, config.hidden, config.hidden]
        self.layers = GraphLayers(config.layer, shape.edge_types, widths)
        self.output = nn.Linear(2 * config.hidden, shape.labels)
        self.reach = Reach.GRAPH if self.layers[0].reads_whole_graphs else Reach.TWO_HOPS

    def forward(self, batch: Batch) -> tuple[Tensor, float]:
        assert batch.field
        nodes = self.layers(batch.vectors, batch.field.blocks, self.dropout_rate)
        pairs = rows_of(nodes, batch.field.entities.ravel()).view(len(batch), -1)
        return self.output(dropout(pairs, self.dropout_rate)), 0
