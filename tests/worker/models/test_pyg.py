"""Wrapped PyG layers against the same layers on whole graphs."""

from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from torch_geometric.nn import RGCNConv, TAGConv

from benchmarks.reference import listed_edges
from recli.shared.registry import LAYERS
from recli.worker.models.layers.pyg import PyGLayer
from tests.support.models import make_model
from tests.worker.models.test_parity import graphs
from tests.worker.strategies import switches


class ThreeHops(PyGLayer):
    def __init__(self, types, inputs, outputs):
        super().__init__(TAGConv(inputs, outputs, K=3))


class Typed(PyGLayer):
    def __init__(self, types, inputs, outputs):
        super().__init__(RGCNConv(inputs, outputs, max(len(types), 1)))


@pytest.mark.parametrize("kind", [ThreeHops, Typed])
@settings(max_examples=25)
@given(graphs, switches)
def test_a_wrapped_layer_sees_every_edge(kind, built, switched):
    with mock.patch.dict(LAYERS.built_in, wrapped=f"{__name__}:{kind.__name__}"):
        model, batches = make_model(built, switched, layer="wrapped")
    examples = np.arange(len(built.spans))
    tokens, edges = listed_edges(batches.graphs, examples)
    nodes = batches.features.gather(tokens.numpy())
    for layer in model.layers:
        nodes = layer.convolution(nodes, edges[:2], *([edges[2]] if kind is Typed else [])).relu()
    expected = model.output(nodes[built.entities.ravel()].view(len(examples), -1))
    torch.testing.assert_close(model(batches.of(examples))[0], expected)
