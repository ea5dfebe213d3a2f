"""The fast path against PyTorch Geometric's layers on whole graphs."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reference import ReferenceClassifier, listed_edges
from shared.catalog import LAYERS
from tests.worker.strategies import graph_names, parses, switches
from worker.graphs.graph import build_graph
from worker.graphs.receptive_field import ReceptiveFields
from worker.models.classifier import GraphClassifier, dropout

no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=no_gpu)])


def reference_logits(layer, model, graph, parsed, features, examples):
    """PyG computes with our parameters, so its gradients flow back into them."""
    reference = ReferenceClassifier(layer, graph, 5, 4, 3).to(features)
    weights = {f"output.{name}": value for name, value in model.output.named_parameters()}
    for number, (ours, theirs) in enumerate(zip(model.layers, reference.layers, strict=True)):
        own = {"bias": ours.bias}
        if layer == "gcn":
            own["lin.weight"] = ours.weight.T
        else:
            matrices = list(ours.relations.matrices)
            if layer == "rgat":
                own |= {"q": ours.query_and_key[:, :1], "k": ours.query_and_key[:, 1:]}
            elif theirs.root is not None:
                own["root"] = matrices.pop()
            if matrices:
                own["weight"] = torch.stack(matrices)
        weights |= {f"layers.{number}.{name}": value for name, value in own.items()}
    tokens, edges = listed_edges(graph, parsed.offsets, examples)
    place = {token: position for position, token in enumerate(tokens.tolist())}
    entities = torch.tensor([[place[t] for t in pair] for pair in parsed.entity_tokens()[examples]])
    inputs = features[tokens], edges.to(features.device), entities.to(features.device)
    return torch.func.functional_call(reference, weights, inputs)


def make_case(layer, parsed, name, switched, device="cpu"):
    torch.manual_seed(0)
    graph = build_graph(name, parsed).switched(len(parsed.words), **switched)
    model = GraphClassifier(layer, graph.types, 5, 4, 3, dropout=0).to(device, torch.float64)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)
    features = torch.randn(len(parsed.words), 5, dtype=torch.float64, device=device)
    fields = ReceptiveFields(graph, parsed.offsets, parsed.entity_tokens())

    def logits(examples):
        batch = fields.batch(np.array(examples))
        return model(features[batch.tokens], batch)

    return graph, model, features, logits


@devices
@pytest.mark.parametrize("layer", LAYERS)
@given(parses, graph_names, switches, st.data())
def test_outputs_and_gradients_equal_pygs(layer, device, parsed, name, switched, data):
    graph, model, features, logits = make_case(layer, parsed, name, switched, device)
    every = st.integers(0, len(parsed.spans) - 1)
    examples = data.draw(st.lists(every, min_size=1, unique=True))
    ours = logits(examples)
    theirs = reference_logits(layer, model, graph, parsed, features, examples)
    torch.testing.assert_close(ours, theirs)

    direction, parameters = torch.randn_like(ours), list(model.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(ours, parameters, direction, materialize_grads=True),
        torch.autograd.grad(theirs, parameters, direction, materialize_grads=True),
    )


@pytest.mark.parametrize("layer", LAYERS)
@given(parses, graph_names, switches)
def test_an_example_alone_has_the_logits_that_it_has_in_a_batch(layer, parsed, name, switched):
    *_, logits = make_case(layer, parsed, name, switched)
    every = range(len(parsed.spans))
    torch.testing.assert_close(torch.cat([logits([example]) for example in every]), logits(every))


@devices
@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(device, rate):
    torch.manual_seed(0)
    dropped = dropout(torch.ones(1001, 999, device=device), rate).flatten()
    for lane in range(4):
        assert (dropped[lane::4] == 0).float().mean().item() == pytest.approx(rate, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)
