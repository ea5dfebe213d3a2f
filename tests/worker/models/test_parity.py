"""The fast path against PyTorch Geometric's layers on whole graphs."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recli.shared.registry import OWN_LAYERS
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.models.backends.dropout import dropout
from recli.worker.pipeline.graphs.building import build_graph
from tests.support.models import assert_equal_to_pyg, gpu_code_on_the_cpu, make_model
from tests.worker.strategies import graph_names, parses, prunings, switches

no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=no_gpu)])


graphs = st.builds(
    lambda parsed, name, prune: ExampleGraphs.of(parsed, build_graph(name, parsed), prune),
    parses,
    graph_names,
    prunings,
)


@pytest.mark.parametrize("code", [nullcontext, gpu_code_on_the_cpu])
@pytest.mark.parametrize("layer", OWN_LAYERS)
@given(graphs, switches, st.data())
def test_outputs_and_gradients_equal_pygs(layer, code, built, switched, data):
    every = st.integers(0, len(built.spans) - 1)
    examples = np.array(data.draw(st.lists(every, min_size=1, unique=True)))
    with code():
        assert_equal_to_pyg(layer, *make_model(built, switched, layer=layer), examples)


@pytest.mark.parametrize("layer", OWN_LAYERS)
@given(graphs, switches)
def test_an_example_alone_has_the_logits_that_it_has_in_a_batch(layer, built, switched):
    (model, batches), every = make_model(built, switched, layer=layer), np.arange(len(built.spans))
    alone = torch.cat([model(batches.of(example))[0] for example in every[:, None]])
    torch.testing.assert_close(alone, model(batches.of(every))[0])


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_of_each_value_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    draws = torch.stack([dropout(torch.ones(8, 16), rate).flatten() for _ in range(4000)])
    assert ((draws == 0).float().mean(0) - rate).abs().max() < 0.03
    assert (draws.T.corrcoef() - torch.eye(128)).abs().max() < 0.08
    assert dropout(torch.ones(1500, 1000), rate).mean().item() == pytest.approx(1, abs=0.005)
