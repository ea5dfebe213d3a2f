"""PyTorch Geometric's layers. None adds self-loops of its own: the setting decides that."""

import inspect
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from recli.shared.errors import RecliError
from recli.worker.inputs.receptive_field import Block
from recli.worker.models.backends.messages import on_device_of
from recli.worker.models.layers.layer import Layer

with warnings.catch_warnings():  # about classes of PyG's that no layer here uses
    warnings.filterwarnings("ignore", "`torch.jit.script` is")
    from torch_geometric import nn as pyg

_COPIES = 3  # of a matrix for each edge, at the peak of the backward pass
_COPYING = {pyg.RGATConv: "rgat", pyg.FastRGCNConv: "rgcn"}  # each with the layer that does not


def sage(types: Sequence[str], inputs: int, outputs: int) -> nn.Module:
    return pyg.SAGEConv(inputs, outputs)


def gat(types: Sequence[str], inputs: int, outputs: int) -> nn.Module:
    return pyg.GATConv(inputs, outputs, add_self_loops=False)


def gin(types: Sequence[str], inputs: int, outputs: int) -> nn.Module:
    return pyg.GINConv(pyg.MLP([inputs, outputs, outputs], norm=None), train_eps=True)


def transformer(types: Sequence[str], inputs: int, outputs: int) -> nn.Module:
    return pyg.TransformerConv(inputs, outputs)


class PyGLayer(Layer):
    """Makes a layer of recli out of a convolution. It is typed if that takes an `edge_type`."""

    reads_whole_graphs = True

    def __init__(self, convolution: nn.Module) -> None:
        super().__init__()
        self.convolution = convolution
        self.typed = "edge_type" in inspect.signature(convolution.forward).parameters

    def forward(self, nodes: Tensor, block: Block) -> Tensor:
        # With pyg-lib, edge types that are not contiguous corrupt the heap.
        edges = on_device_of(nodes, block.listed_edges()).contiguous()
        self._check_room(edges.shape[1], nodes)
        return self.convolution(nodes, edges[:2], **({"edge_type": edges[2]} if self.typed else {}))

    def _check_room(self, edges: int, nodes: Tensor) -> None:
        weight = getattr(self.convolution, "weight", None)
        for kind, own in _COPYING.items():
            if isinstance(self.convolution, kind) and weight is not None:
                needed = _COPIES * edges * weight[0].numel() * weight.element_size()
                if needed > _memory_of(nodes.device):
                    raise RecliError(
                        f"PyG's {kind.__name__} copies a matrix for each of a batch's {edges:,} "
                        f"edges, which needs {needed / 1e9:,.0f} GB. Use recli's own layer {own}, "
                        "which copies none, or lower batch_size."
                    )


def _memory_of(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    from recli.worker.hardware.limits import usable_megabytes  # a bare GPU host lacks psutil

    return usable_megabytes() * 10**6
