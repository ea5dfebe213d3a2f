"""The GPU's code: on the CPU, and on a GPU if there is one. It needs only torch, NumPy and PyG.

python -m unittest tests.worker.test_gpu
"""

import itertools
import unittest
from collections import Counter

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from recli.shared.registry import OWN_LAYERS
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.inputs.generated import random_parses
from recli.worker.pipeline.graphs.building import build_graph
from recli.worker.training.trainer import Trainer, TrainingData
from tests.support.models import (
    TYPED_LAYERS,
    assert_equal_to_pyg,
    config_of,
    gpu_code_on_the_cpu,
    make_model,
)

PARSES = random_parses(np.arange(96) % 12 + 4, np.random.default_rng(0))
EVERY = np.arange(96)
# These return a value, or a shape, that depends on a tensor's contents, so a GPU must catch up.
WAITING = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "equal"}


class Operations(TorchDispatchMode):
    """Counts the operations that a GPU would run as kernels."""

    def __init__(self):
        super().__init__()
        self.counts, self.bmm_types = Counter(), set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if not operation.is_view:
            self.counts[operation.overloadpacket.__name__] += 1
        if operation is torch.ops.aten.bmm.default:
            self.bmm_types.add(args[0].dtype)
        return operation(*args, **(kwargs or {}))


def graphs_of(name):
    return ExampleGraphs.of(PARSES, build_graph(name, PARSES))


class OnTheCpu(unittest.TestCase):
    device = "cpu"

    def setUp(self):
        self.enterContext(gpu_code_on_the_cpu())

    def trainer(self, graph, model="gnn", **settings):
        """An example's label is in the vector of its subject."""
        random, labels = np.random.default_rng(0), EVERY % 3
        vectors = random.normal(0, 0.2, (len(PARSES.words), 32)).astype(np.float32)
        vectors[PARSES.offsets[:-1], labels] += 2
        features = FeatureTable(
            [TokenVectors(vectors, np.arange(len(vectors)))], torch.device(self.device)
        )

        def accuracy(predicted):
            return (predicted == labels[64:]).mean()

        graphs = graphs_of(graph)
        data = TrainingData(features, graphs, EVERY[:64], labels[:64], EVERY[64:], accuracy)
        return Trainer(data, config_of(model, **settings), 0)

    def operations(self, trainer):
        trainer.step(EVERY[:64])  # the first one makes Adam's state
        with Operations() as seen:
            trainer.step(EVERY[:64])
        return seen

    def test_outputs_and_gradients_equal_pygs(self):
        for layer, graph, on in itertools.product(
            OWN_LAYERS, ["syn", "fully+highsyn"], [True, False]
        ):
            with self.subTest(layer=layer, graph=graph, switches=on):
                switched = {"reverse_edges": on, "self_loops": on, "edge_labels": True}
                model = make_model(graphs_of(graph), switched, self.device, layer=layer)
                assert_equal_to_pyg(layer, *model, EVERY[::2])

    def test_mixed_precision_keeps_the_gradient_and_leaves_predictions_alone(self):
        for layer in TYPED_LAYERS:
            trainer = self.trainer("fully+syn", layer=layer, dropout=0)
            model, batch = trainer.model, trainer.batches.of(EVERY)
            gradients, types = {}, {}
            for training in (True, False):
                with Operations() as seen:
                    loss = model.train(training)(batch)[0].log_softmax(1)[EVERY, EVERY % 3].sum()
                parts = torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
                gradients[training] = torch.cat([part.flatten() for part in parts])
                types[training] = seen.bmm_types
            error = (gradients[True] - gradients[False]).norm() / gradients[False].norm()
            self.assertLess(error.item(), 0.05)
            self.assertEqual(types[False], {torch.float32})
            if self.device == "cpu" or torch.cuda.get_device_capability() >= (8, 0):
                self.assertIn(torch.bfloat16, types[True])

    def test_a_step_has_as_many_kernels_with_ninety_edge_types_as_with_three(self):
        for layer in OWN_LAYERS:
            few, many = (self.operations(self.trainer(g, layer=layer)) for g in ("chain", "syn"))
            self.assertEqual(few.counts, many.counts)

    def test_a_step_reads_nothing_back(self):
        for model, layer in itertools.product(["gnn", "pooled-gcn"], OWN_LAYERS):
            trainer = self.trainer("fully+syn", model, layer=layer, class_weights="sqrt")
            self.assertFalse(WAITING & self.operations(trainer).counts.keys())

    def test_it_learns(self):
        for layer in (*TYPED_LAYERS, "sage", "gat", "gin", "transformer"):
            scores = [epoch.dev_score for epoch in self.trainer("chain", layer=layer).epochs()]
            self.assertGreater(max(scores), 0.9)


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class OnAGpu(OnTheCpu):
    device = "cuda"

    def test_cuda_sees_no_synchronisation_in_a_step(self):
        self.addCleanup(torch.cuda.set_sync_debug_mode, "default")
        for layer in OWN_LAYERS:
            torch.cuda.set_sync_debug_mode("default")
            trainer = self.trainer("fully+syn", layer=layer)
            trainer.step(EVERY[:64])
            torch.cuda.set_sync_debug_mode("error")
            self.assertTrue(trainer.step(EVERY[:64]).is_cuda)

    def test_features_that_fit_stay_on_the_device(self):
        vectors = np.ones((4096, 256), dtype=np.float32)
        before = torch.cuda.memory_allocated()
        table = FeatureTable([TokenVectors(vectors, np.arange(4096))], torch.device("cuda"))
        self.assertGreaterEqual(torch.cuda.memory_allocated() - before, vectors.nbytes)
        self.assertEqual(table.gather(np.arange(3)).sum().item(), 3 * 256)
