"""`pooled-gcn` against its formula, written out with dense matrices for one sentence at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from benchmarks.reference import listed_edges
from recli.shared.registry import LAYERS
from recli.worker.inputs.examples import MASK, ExampleGraphs
from recli.worker.inputs.parses import ROOT
from recli.worker.models.layers import bilstm
from recli.worker.pipeline.graphs.building import build_graph
from tests.support.models import make_model
from tests.worker.models.test_parity import devices, graphs
from tests.worker.strategies import sentence, switches

options = st.fixed_dictionaries(
    {
        "bilstm": st.booleans(),
        "mask_entities": st.booleans(),
        "tag_width": st.sampled_from([0, 2]),
        "layers": st.integers(1, 3),
    }
)


def torchs(ours):
    lstm = nn.LSTM(ours.forwards.input_size, ours.forwards.hidden_size, bidirectional=True)
    weights = {f"{name}_reverse": value for name, value in ours.backwards.state_dict().items()}
    lstm.to(ours.forwards.weight_hh_l0).load_state_dict(weights | ours.forwards.state_dict())
    return lstm


def written_out(model, batches, example):
    built = batches.graphs
    nodes, edges = listed_edges(built, [example])
    nodes = nodes.numpy()
    states, tags = (
        batches.features.gather(built.rows[nodes]),
        torch.tensor(built.tags[nodes], device=batches.features.device),
    )
    if model.masks is not None:
        states = torch.where(tags[:, MASK, None] > 0, model.masks(tags[:, MASK]), states)
    states = torch.cat([states, *(table(tags[:, n]) for n, table in enumerate(model.tags))], 1)
    if model.bilstm is not None:
        states = torchs(model.bilstm)(states)[0]
    adjacency = states.new_zeros(len(nodes), len(nodes))
    for source, target, _ in edges.T:
        adjacency[target, source] += 1
    adjacency /= adjacency.sum(1, keepdim=True).clamp(min=1)
    for layer in model.layers:
        hops = model.config.layers // len(model.layers)
        states = (adjacency.matrix_power(hops) @ states @ layer.weight + layer.bias).relu()
    mentions = (states[start:end] for start, end in built.spans[example] - nodes[0])
    pooled = [part.amax(0) for part in (states[built.kept[nodes]], *mentions)]
    return model.output(torch.cat(pooled)), pooled[0].square().sum()


@devices
@pytest.mark.parametrize("layer", ["gcn", "sgc"])
@settings(max_examples=60)
@given(graphs, switches, options)
def test_it_computes_its_formula(layer, device, built, switched, chosen):
    model, batches = make_model(
        built, switched, device, "pooled-gcn", layer=layer, pooling_l2=0.5, **chosen
    )
    examples = np.arange(len(built.spans))[::-1].copy()
    expected, squares = map(
        torch.stack, zip(*(written_out(model, batches, e) for e in examples), strict=True)
    )
    torch.testing.assert_close(model(batches.of(examples)), (expected, 0.5 * squares.mean()))


@pytest.mark.parametrize("layer", LAYERS)
def test_masking_hides_the_mentions_vectors(layer):
    parsed = sentence([1, ROOT, 1], (0, 1), (2, 3))
    built, every = ExampleGraphs.of(parsed, build_graph("syn", parsed)), np.arange(1)
    assert built.tag_names[MASK] == ["", "object", "subject PER"]
    assert [own.text for own in parsed.for_encoder(masked=True)] == ["per w1-1 something"]
    on = {"reverse_edges": True, "self_loops": True, "edge_labels": True}
    for masked in (True, False):
        model, batches = make_model(built, on, name="pooled-gcn", layer=layer, mask_entities=masked)
        for parameter in model.parameters():
            parameter.data.abs_()  # so that no ReLU hides a change
        before = model(batches.of(every))[0]
        batches.features.table[[0, 2]] += 9
        assert torch.equal(model(batches.of(every))[0], before) == masked


@given(st.lists(st.integers(1, 7), min_size=1, max_size=9))
def test_the_bilstm_equals_torchs_however_it_groups_sentences(lengths):
    ours, tokens = bilstm.BiLSTM(3, 2).double(), torch.randn(sum(lengths), 3, dtype=torch.float64)
    expected = torch.cat([torchs(ours)(part)[0] for part in tokens.split(lengths)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bilstm, "_PADDED_TOKENS", 12)
        torch.testing.assert_close(ours(tokens, np.array(lengths)), expected)
