"""Another torch may change its private operators. The products must then stay right."""

import importlib.util

import pytest
import torch
from torch import nn

from recli.worker.models.backends import products
from recli.worker.pipeline.encode import onednn

pytestmark = pytest.mark.skipif(not products.HAS_ONEDNN, reason="this torch has no oneDNN")


def refuses(*_):
    raise RuntimeError("expected at most 5 arguments")


def is_wrong(values, weight, *_):
    return values.new_zeros(*values.shape[:-1], weight.shape[0])


@pytest.fixture(autouse=True)
def _probed_afresh():
    products.onednn_works.cache_clear()
    yield
    products.onednn_works.cache_clear()


def encodes_through_onednn():
    model, values = nn.Sequential(nn.Linear(8, 4)), torch.randn(2, 3, 8)
    with torch.no_grad():
        expected = model(values)
        onednn.use_onednn(model)
        torch.testing.assert_close(model(values), expected)
    return type(model[0]) is not nn.Linear


def trains_through_onednn():
    rows, matrix = torch.randn(64, 256), torch.randn(256, 256, requires_grad=True)
    both = products.segment_product(rows, [64], matrix), rows @ matrix
    results = [(out, torch.autograd.grad(out.sum(), matrix)) for out in both]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)
    return products.onednn_works()


def test_this_torch_passes_and_keeps_its_random_numbers():
    before = torch.get_rng_state()
    assert products.onednn_works() and torch.equal(torch.get_rng_state(), before)
    assert trains_through_onednn() and encodes_through_onednn()


@pytest.mark.parametrize("changed", [refuses, is_wrong])
def test_a_changed_product_is_not_used(monkeypatch, changed):
    monkeypatch.setattr(torch.ops.mkldnn._linear_pointwise, "default", changed)
    assert not trains_through_onednn() and not encodes_through_onednn()


@pytest.mark.parametrize("changed", [refuses, torch.zeros_like])
def test_changed_packing_affects_only_encoding(monkeypatch, changed):
    monkeypatch.setattr(torch.ops.mkldnn, "_reorder_linear_weight", changed)
    assert trains_through_onednn() and not encodes_through_onednn()


def test_a_changed_layout_of_the_transpose_affects_only_training(monkeypatch):
    monkeypatch.setattr(torch, "channel_shuffle", lambda pixel, _: pixel)
    assert not trains_through_onednn() and encodes_through_onednn()


@pytest.mark.parametrize("module", [products, onednn])
def test_importing_runs_no_operator_because_the_warm_process_forks(monkeypatch, module):
    calls = []
    monkeypatch.setattr(torch.ops.mkldnn._linear_pointwise, "default", lambda *_: calls.append(1))
    module.__spec__.loader.exec_module(importlib.util.module_from_spec(module.__spec__))
    assert calls == []
