import json
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from recli.worker.models.backends import kernels

if not kernels.can_compile():
    pytest.skip("needs an x86 CPU with AVX2", allow_module_level=True)

from recli.worker.inputs.ragged import offsets_of
from recli.worker.models.backends.kernels import segments
from recli.worker.training.trainer import Trainer
from tests.support.models import config_of
from tests.worker.test_trainer import curve, task

MARGIN = 300


@pytest.fixture(autouse=True)
def _one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


class Memory:
    """Arrays between margins that spoil what reads them, and show what writes to them."""

    def __init__(self):
        self._random, self._blocks = np.random.default_rng(0), []

    def array(self, *shape):
        block = np.full(np.prod(shape) + 2 * MARGIN, np.inf, np.float32)
        block[MARGIN:-MARGIN] = self._random.uniform(-1, 1, np.prod(shape))
        self._blocks.append(block)
        return block[MARGIN:-MARGIN].reshape(shape)

    def is_intact(self):
        return all(np.isposinf([b[:MARGIN], b[-MARGIN:]]).all() for b in self._blocks)


def addresses(arrays):
    return np.array([array.ctypes.data for array in arrays])


@pytest.mark.parametrize("capability", kernels.TILE_SHAPES)
@settings(max_examples=12)
@given(st.integers(1, 200), st.integers(1, 150), st.lists(st.integers(1, 30), min_size=1))
@example(768, 240, [1, 250, 5])
def test_kernels_of_any_shape_equal_their_formulas_and_stay_in_their_arrays(
    capability, inputs, outputs, sizes
):
    with mock.patch("torch.backends.cpu.get_cpu_capability", lambda: capability):
        product, row_gradients, adamw = (
            kernel.__wrapped__(inputs, outputs)
            for kernel in (segments.product, segments.row_gradients, segments.adamw)
        )
    memory, offsets = Memory(), offsets_of(sizes)
    rows, row_grads = (memory.array(sum(sizes), inputs) for _ in range(2))
    grads, results = (memory.array(sum(sizes), outputs) for _ in range(2))
    state = [[memory.array(inputs, outputs) for _ in sizes] for _ in range(3)]
    for square in state[2]:
        square += 1
    matrices, means, squares = np.array(state, np.float64)
    row_parts, grad_parts = np.split(rows, offsets[1:-1]), np.split(grads, offsets[1:-1])
    layout = (len(sizes), offsets, addresses(state[0]))

    expected = results + np.vstack(list(map(np.matmul, row_parts, matrices, strict=True)))
    product(*layout, rows, results)
    np.testing.assert_allclose(results, expected, atol=1e-4)

    row_gradients(*layout, grads, row_grads)
    expected = np.vstack(list(map(np.matmul, grad_parts, matrices.mT, strict=True)))
    np.testing.assert_allclose(row_grads, expected, atol=1e-4)

    rates, scales = memory.array(len(sizes), 1, 1), 2 + memory.array(len(sizes), 1, 1)
    moments = map(addresses, state[1:])
    adamw(*layout, *moments, rates, scales, rows, grads, 0.7, 0.1, 0.2, 0.3)
    gradients = np.array([r.T @ g for r, g in zip(row_parts, grad_parts, strict=True)])
    means, squares = 0.9 * means + 0.1 * gradients, 0.8 * squares + 0.2 * gradients**2
    matrices = 0.7 * matrices - rates * means / (np.sqrt(squares) * scales + 0.3)
    np.testing.assert_allclose(state, [matrices, means, squares], atol=1e-4, rtol=1e-4)
    assert memory.is_intact()


def trainer(graph="syn", model="gnn", compiled=True, **changed):
    with mock.patch.object(kernels, "can_compile", lambda: compiled):
        return Trainer(task(graph), config_of(model, **changed), 0)


@pytest.mark.parametrize("model", ["gnn", "pooled-gcn"])
@pytest.mark.parametrize("graph", ["syn", "fully+highsyn", "random"])
def test_training_leaves_the_same_weights_and_moments_as_torchs_adamw(graph, model):
    """One example at a time, `random` leaves some matrices out of a step."""
    snapshots = []
    for compiled in (True, False):
        made = trainer(graph, model, compiled, hidden=21, lr=0.003, weight_decay=0.3)
        with mock.patch.object(segments, "adamw", wraps=segments.adamw) as kernel:
            for positions in ([0], [1, 2, 3], [4], range(40), [5], [6]):
                made.step(np.array(positions))
        assert kernel.called == compiled
        snapshots.append(made.snapshot()[0])
    torch.testing.assert_close(*snapshots)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_snapshot_goes_on_in_a_worker_of_the_other_kind(compiled):
    whole = trainer(compiled=compiled, epochs=3)
    next(whole.epochs())
    tensors, meta = whole.snapshot()
    arrays = {name: tensor.clone().numpy() for name, tensor in tensors.items()}
    expected = curve(whole)

    resumed = trainer(compiled=not compiled, epochs=3)
    resumed.restore(arrays, json.loads(json.dumps(meta)))
    np.testing.assert_allclose(curve(resumed), expected, rtol=1e-3)
