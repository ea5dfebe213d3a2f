"""The same model in plain PyTorch Geometric: the tests' reference, and the benchmark's peer."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GCNConv, RGATConv, RGCNConv, SGConv

from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.graph import SELF_LOOP, Graph


def listed_edges(graphs: ExampleGraphs, examples: np.ndarray) -> tuple[Tensor, Tensor]:
    """The nodes of a batch, and all of their edges as rows of source, target and type, by type."""
    graph, edges = graphs.graph, []
    nodes: list[int] = []
    for example in examples:
        start, end = graphs.offsets[example : example + 2]
        own = graph.edges[:, (start <= graph.edges[1]) & (graph.edges[1] < end)]
        if graph.clique_type is not None:
            joined = (graphs.kept & graphs.is_token)[start:end]
            pairs = np.outer(joined, joined) & ~np.eye(end - start, dtype=bool)
            source, target = start + np.array(np.nonzero(pairs))
            own = np.hstack([own, [source, target, np.full(len(source), graph.clique_type)]])
        shift = len(nodes) - start
        edges.append(own + np.array([[shift], [shift], [0]]))
        nodes += range(start, end)
    every = torch.from_numpy(np.hstack(edges)).long()
    return torch.tensor(nodes), every[:, every[2].argsort(stable=True)]


class ReferenceClassifier(nn.Module):
    """`graph` has had its switches applied. PyG adds the self-loops of GCN and R-GCN itself."""

    def __init__(
        self, layer: str, graph: Graph, inputs: int, hidden: int, labels: int, dropout: float = 0
    ) -> None:
        super().__init__()
        loops, types = SELF_LOOP in graph.types, max(len(graph.types), 1)
        make = {
            "gcn": lambda width: GCNConv(width, hidden, add_self_loops=loops),
            "rgcn": lambda width: RGCNConv(
                width, hidden, max(types - loops, 1), root_weight=loops, is_sorted=True
            ),
            "rgat": lambda width: RGATConv(width, hidden, types),
            "sgc": lambda width: SGConv(width, hidden, K=2, add_self_loops=loops),
        }[layer]
        self.layers = nn.ModuleList(map(make, [inputs] if layer == "sgc" else [inputs, hidden]))
        self.output = nn.Linear(2 * hidden, labels)
        self._layer, self._dropout = layer, dropout
        self._implicit_type = types - 1 if loops and layer != "rgat" else -1

    def forward(self, nodes: Tensor, edges: Tensor, entities: Tensor) -> Tensor:
        edges = edges[:, edges[2] != self._implicit_type]
        arguments = [edges[:2]] + ([] if self._layer in ("gcn", "sgc") else [edges[2].contiguous()])
        for layer in self.layers:
            nodes = layer(functional.dropout(nodes, self._dropout), *arguments).relu()
        return self.output(functional.dropout(nodes[entities].flatten(1), self._dropout))
