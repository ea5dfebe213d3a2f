"""Makes a layer of recli out of any of PyTorch Geometric's."""

import inspect

from torch import Tensor, nn

from recli.worker.inputs.receptive_field import Block
from recli.worker.models.backends.messages import on_device_of
from recli.worker.models.layers.layer import Layer


class PyGLayer(Layer):
    """It is typed if the convolution takes an `edge_type`."""

    reads_whole_graphs = True

    def __init__(self, convolution: nn.Module) -> None:
        super().__init__()
        self.convolution = convolution
        self.typed = "edge_type" in inspect.signature(convolution.forward).parameters

    def forward(self, nodes: Tensor, block: Block) -> Tensor:
        # With pyg-lib, edge types that are not contiguous corrupt the heap.
        edges = on_device_of(nodes, block.listed_edges()).contiguous()
        return self.convolution(nodes, edges[:2], **({"edge_type": edges[2]} if self.typed else {}))
