"""Wrapped PyG layers against the same layers on whole graphs."""

from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from torch_geometric.nn import RGATConv, RGCNConv, TAGConv

from benchmarks.reference import listed_edges
from recli.shared.errors import RecliError
from recli.shared.registry import LAYERS
from recli.shared.specs.models import ModelConfig
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.parses import ROOT
from recli.worker.models.layers.layer import Layer
from recli.worker.models.layers.pyg import gat, gin, sage, transformer
from recli.worker.pipeline.graphs.building import build_graph
from tests.support.models import make_model
from tests.worker.models.test_parity import graphs
from tests.worker.strategies import sentence, switches


def three_hops(types, inputs, outputs):
    return TAGConv(inputs, outputs, K=3)


def typed(types, inputs, outputs):
    return RGCNConv(inputs, outputs, max(len(types), 1))


def copying(types, inputs, outputs):
    return RGATConv(inputs, outputs, len(types))


class Undecided(Layer):
    def __init__(self, *_):
        super().__init__()


@pytest.mark.parametrize("kind", [three_hops, typed, sage, gat, gin, transformer])
@settings(max_examples=15)
@given(graphs, switches)
def test_a_wrapped_layer_sees_every_edge(kind, built, switched):
    with mock.patch.dict(LAYERS.built_in, wrapped=f"{__name__}:{kind.__name__}"):
        model, batches = make_model(built, switched, layer="wrapped")
    assert model.typed == (kind is typed)
    examples = np.arange(len(built.spans))
    tokens, edges = listed_edges(batches.graphs, examples)
    nodes = batches.features.gather(tokens.numpy())
    for layer in model.layers:
        nodes = layer.convolution(nodes, edges[:2], *([edges[2]] if kind is typed else [])).relu()
    expected = model.output(nodes[built.entities.ravel()].view(len(examples), -1))
    torch.testing.assert_close(model(batches.of(examples))[0], expected)


def model_with(kind):
    parsed = sentence([ROOT] * 30)
    built = ExampleGraphs.of(parsed, build_graph("fully", parsed))
    with mock.patch.dict(LAYERS.built_in, own=kind):
        return make_model(built, ModelConfig().switches, layer="own")


def test_a_layer_that_copies_a_matrix_for_each_edge_is_refused_where_that_cannot_fit(monkeypatch):
    model, batches = model_with(copying)
    assert model(batches.of(np.arange(1)))[0].isfinite().all()
    monkeypatch.setattr("recli.worker.models.layers.pyg._memory_of", lambda _: 100_000)
    with pytest.raises(RecliError, match=r"870 edges.*own layer rgat"):
        model(batches.of(np.arange(1)))


def test_a_layer_must_say_whether_it_is_typed():
    with pytest.raises(RecliError, match="Undecided must say"):
        model_with(Undecided)
