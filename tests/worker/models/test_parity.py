"""The fast path against PyTorch Geometric's layers on whole graphs."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reference import ReferenceClassifier, listed_edges
from shared.catalog import LAYERS
from tests.worker.strategies import (
    Vectors,
    graph_names,
    hyperparameters,
    parses,
    prunings,
    switches,
)
from worker.graphs.examples import ExampleGraphs
from worker.graphs.graph import build_graph
from worker.models.dropout import dropout
from worker.models.gnn import GraphClassifier

no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=no_gpu)])


def reference_logits(layer, model, examples):
    """PyG computes with our parameters, so its gradients flow back into them."""
    graphs, features = model.graphs, model.features.table
    reference = ReferenceClassifier(layer, graphs.graph, 5, 4, 3).to(features)
    weights = {f"output.{name}": value for name, value in model.output.named_parameters()}
    for number, (ours, theirs) in enumerate(zip(model.layers, reference.layers, strict=True)):
        own = {"bias": ours.bias}
        if layer == "gcn":
            own["lin.weight"] = ours.weight.T
        elif layer == "sgc":
            own = {"lin.weight": ours.weight.T, "lin.bias": ours.bias}
        else:
            matrices = list(ours.relations.matrices)
            if layer == "rgat":
                own |= {"q": ours.query_and_key[:, :1], "k": ours.query_and_key[:, 1:]}
            elif theirs.root is not None:
                own["root"] = matrices.pop()
            if matrices:
                own["weight"] = torch.stack(matrices)
        weights |= {f"layers.{number}.{name}": value for name, value in own.items()}
    tokens, edges = listed_edges(graphs, examples)
    place = {token: position for position, token in enumerate(tokens.tolist())}
    entities = torch.tensor([[place[t] for t in pair] for pair in graphs.entities[examples]])
    inputs = (
        features[graphs.rows[tokens.numpy()]],
        edges.to(features.device),
        entities.to(features.device),
    )
    return torch.func.functional_call(reference, weights, inputs)


def make_model(graphs, switched, device="cpu", kind=GraphClassifier, **settings):
    torch.manual_seed(0)
    features = Vectors(graphs.rows.max() + 1, device=device)
    model = kind(
        graphs.switched(**switched), features, 3, hyperparameters(hidden=4, dropout=0, **settings)
    )
    for parameter in model.to(device, torch.float64).parameters():
        torch.nn.init.normal_(parameter)
    return model


graphs = st.builds(
    lambda parsed, name, prune: ExampleGraphs.of(parsed, build_graph(name, parsed), prune),
    parses,
    graph_names,
    prunings,
)


@devices
@pytest.mark.parametrize("layer", LAYERS)
@given(graphs, switches, st.data())
def test_outputs_and_gradients_equal_pygs(layer, device, built, switched, data):
    model = make_model(built, switched, device, layer=layer)
    every = st.integers(0, len(built.spans) - 1)
    examples = data.draw(st.lists(every, min_size=1, unique=True))
    ours, theirs = model(np.array(examples))[0], reference_logits(layer, model, examples)
    torch.testing.assert_close(ours, theirs)

    direction, parameters = torch.randn_like(ours), list(model.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(ours, parameters, direction, materialize_grads=True),
        torch.autograd.grad(theirs, parameters, direction, materialize_grads=True),
    )


@pytest.mark.parametrize("layer", LAYERS)
@given(graphs, switches)
def test_an_example_alone_has_the_logits_that_it_has_in_a_batch(layer, built, switched):
    model, every = make_model(built, switched, layer=layer), np.arange(len(built.spans))
    alone = torch.cat([model(example)[0] for example in every[:, None]])
    torch.testing.assert_close(alone, model(every)[0])


@devices
@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(device, rate):
    torch.manual_seed(0)
    dropped = dropout(torch.ones(1001, 999, device=device), rate).flatten()
    for lane in range(4):
        assert (dropped[lane::4] == 0).float().mean().item() == pytest.approx(rate, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)
