"""The graph layers of a model."""

from collections.abc import Sequence

from torch import Tensor, nn

from recli.shared.errors import RecliError
from recli.shared.registry import LAYERS
from recli.worker.inputs.receptive_field import Block
from recli.worker.models.backends.dropout import dropout
from recli.worker.models.layers.gcn import GCN, SGC
from recli.worker.models.layers.layer import Layer


class GraphLayers(nn.ModuleList):
    """A layer for each hop, with dropout before it and ReLU after. SGC is one layer for all."""

    def __init__(
        self, layer: str, types: Sequence[str], widths: Sequence[int], averages: bool = False
    ) -> None:
        make = LAYERS[layer]
        options = {"averages": averages} if make in (GCN, SGC) else {}
        inputs = widths[:1] if make is SGC else widths[:-1]
        super().__init__(_as_layer(make(types, width, widths[-1], **options)) for width in inputs)

    def forward(self, nodes: Tensor, blocks: Sequence[Block], rate: float) -> Tensor:
        hops = len(blocks) // len(self)
        for number, layer in enumerate(self):
            nodes = layer(dropout(nodes, rate), *blocks[number * hops :][:hops]).relu()
        return nodes


def _as_layer(module: nn.Module) -> Layer:
    if not isinstance(module, Layer):
        from recli.worker.models.layers.pyg import PyGLayer  # PyG takes seconds to load

        return PyGLayer(module)
    if not isinstance(getattr(module, "typed", None), bool):
        raise RecliError(
            f"{type(module).__name__} must say whether it tells edge types apart. "
            "Give the class `typed = True` or `typed = False`."
        )
    return module
