"""The GPU's code: on the CPU, and on a GPU if there is one.

It needs only torch, NumPy, PyG and transformers: python -m unittest tests.worker.test_gpu
"""

import copy
import itertools
import unittest
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from recli.shared.registry import OWN_LAYERS
from recli.shared.specs.finetune import FinetuneConfig
from recli.worker.inputs import devices
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.inputs.generated import random_parses
from recli.worker.pipeline.graphs.building import build_graph
from recli.worker.selftest.cases import cases, loss_of, small_encoder
from recli.worker.selftest.known_answer import check_training, easy_task
from recli.worker.selftest.proof import prove
from recli.worker.training.trainer import Trainer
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

    def trainer(self, graph, model="gnn", parts=1, **settings):
        data = easy_task(torch.device(self.device), graph)
        return Trainer(data, config_of(model, **settings), 0, parts)

    def finetuner(self, graph="none", seed=0, **settings):
        """An example's label is its subject's word."""
        data = easy_task(torch.device(self.device), graph, width=32)
        passages = [
            own._replace(text=own.text._replace(words=(f"w{n // 2 % 3}", *own.text.words[1:])))
            for n, own in enumerate(data.graphs.passages)
        ]
        torch.manual_seed(0)
        encoder = small_encoder(32)
        graphs = replace(data.graphs, passages=passages)
        data = replace(data, graphs=graphs, encoder=lambda: copy.deepcopy(encoder))
        usual = FinetuneConfig(hidden=8, epochs=4, lr=3e-3, head_lr=1e-2, trained_layers=1)
        return Trainer(data, replace(usual, **settings), seed)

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
                    loss = (
                        model.train(training)(batch)[0].log_softmax(1)[EVERY, EVERY // 2 % 3].sum()
                    )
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

    def test_a_batch_in_parts_gives_the_same_update_with_the_same_dropout(self):
        self.enterContext(mock.patch.object(devices, "training_precision", lambda own: own.dtype))
        usual = {"optimiser": "sgd", "dropout": 0.3, "class_weights": "sqrt", "tag_width": 4}
        usual |= {"label_smoothing": 0.1, "pooling_l2": 0.01, "bilstm": True, "lr": 0.5}
        for model in ("gnn", "pooled-gcn", "words-mlp"):
            weights = []
            for parts in (1, 4, 64):
                trainer = self.trainer("fully+syn", model, parts, **usual)
                for batch in (EVERY[:21], EVERY[21:30]):
                    trainer.step(batch)
                weights.append(trainer.model.state_dict())
            for other in weights[1:]:
                torch.testing.assert_close(other, weights[0], atol=1e-5, rtol=1e-4)

    def test_the_self_test_passes_for_every_model_and_layer(self):
        findings = prove(torch.device(self.device), width=16, hidden=8)
        self.assertEqual([own for own in findings if own.verdict != "ok"], [])
        self.assertLessEqual(
            {"gnn rgat", "pooled-gcn gin", "kg-mlp"}, {own.case for own in findings}
        )
        check_training(torch.device(self.device))

    def test_it_learns(self):
        for layer in (*TYPED_LAYERS, "sage", "gat", "gin", "transformer"):
            scores = [epoch.dev_score for epoch in self.trainer("chain", layer=layer).epochs()]
            self.assertGreater(max(scores), 0.9)

    def test_finetune_learns(self):
        for graph, markers in (("none", "inline"), ("none", "shared"), ("syn", "none")):
            with self.subTest(graph=graph, markers=markers):
                epochs = self.finetuner(graph, markers=markers).epochs()
                self.assertGreater(max(epoch.dev_score for epoch in epochs), 0.9)

    def test_finetune_goes_on_from_a_snapshot_within_an_epoch(self):
        whole, snapshots = self.finetuner(), []
        whole.within_epoch.append(lambda _: snapshots.append(copy.deepcopy(whole.snapshot())))
        expected = [epoch.train_loss for epoch in whole.epochs()]
        resumed, (tensors, meta) = self.finetuner(seed=9), snapshots[5]
        resumed.restore({name: own.cpu().numpy() for name, own in tensors.items()}, meta)
        found = [epoch.train_loss for epoch in resumed.epochs()]
        np.testing.assert_allclose(found, expected[1:], rtol=0.01)
        np.testing.assert_allclose(resumed.logits(EVERY), whole.logits(EVERY), atol=0.01)


class OneDevice(TorchDispatchMode):
    """Refuses what CUDA would: an operation on tensors of two devices, other than a copy."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [own for own in tree_leaves((args, kwargs)) if isinstance(own, torch.Tensor)]
        if operation is not torch.ops.aten.copy_.default:
            assert len({own.device for own in tensors if own.dim()}) < 2, (
                f"{operation} mixes devices"
            )
        return operation(*args, **(kwargs or {}))


class OnTheMetaDevice(unittest.TestCase):
    """It holds shapes and no values, and is as foreign to the CPU as a GPU is."""

    def test_no_model_or_layer_leaves_a_tensor_on_the_cpu(self):
        self.enterContext(mock.patch.object(devices, "BATCHED_DEVICES", {"meta"}))
        # Its fused optimiser has no kernel for this device.
        self.enterContext(mock.patch("recli.worker.training.trainer._optimiser_for"))
        for name, case in cases(width=16, hidden=8):
            with self.subTest(name):
                subject = case(torch.device("meta"))
                with OneDevice():
                    loss_of(outputs := subject.outputs()).backward()
                self.assertTrue(outputs.is_meta)

    def test_a_stray_tensor_is_caught(self):
        with OneDevice(), self.assertRaisesRegex(AssertionError, "mixes devices"):
            torch.ones(3, device="meta").index_select(0, torch.tensor([0, 1]))


class Precision(unittest.TestCase):
    def test_an_lstm_runs_without_tf32_in_both_passes_and_the_setting_is_restored(self):
        seen, settings = set(), torch.backends.cudnn.rnn
        before = settings.fp32_precision
        data = easy_task(torch.device("cpu"), "syn")
        trainer = Trainer(data, config_of("pooled-gcn", bilstm=True), 0)
        lstm = trainer.model.bilstm.forwards
        lstm.register_forward_hook(lambda *_: seen.add(("forward", settings.fp32_precision)))
        lstm.weight_ih_l0.register_hook(lambda _: seen.add(("backward", settings.fp32_precision)))
        trainer.step(EVERY[:8])
        trainer.logits(EVERY[:8])
        self.assertEqual(seen, {("forward", "ieee"), ("backward", "ieee")})
        self.assertEqual(settings.fp32_precision, before)


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class OnAGpu(OnTheCpu):
    device = "cuda"

    def test_cuda_sees_no_synchronisation_in_a_step(self):
        self.addCleanup(torch.cuda.set_sync_debug_mode, "default")
        frozen = [self.trainer("fully+syn", layer=layer) for layer in OWN_LAYERS]
        for trainer in (*frozen, self.finetuner(), self.finetuner("syn", markers="shared")):
            torch.cuda.set_sync_debug_mode("default")
            trainer.step(EVERY[:64])
            torch.cuda.set_sync_debug_mode("error")
            self.assertTrue(trainer.step(EVERY[:64]).is_cuda)

    def test_features_that_fit_stay_on_the_device(self):
        vectors = np.ones((4096, 256), dtype=np.float32)
        before = torch.cuda.memory_allocated()
        table = FeatureTable([TokenVectors(vectors, np.arange(4096))], torch.device("cuda"))
        self.assertGreaterEqual(torch.cuda.memory_allocated() - before, vectors.nbytes)
        self.assertEqual(table.gather(np.arange(3)).sum().item(), 3 * 256)
