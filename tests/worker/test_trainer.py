import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from shared.catalog import LAYERS
from shared.hyperparameters import Hyperparameters
from tests.worker.models.test_parity import devices
from tests.worker.strategies import sentence
from worker.graphs.graph import build_graph
from worker.graphs.parses import ROOT, Parses
from worker.training.features import FeatureTable, TokenVectors
from worker.training.trainer import Diverged, Trainer, TrainingData

SETTINGS = Hyperparameters("rgcn", 16, 0.03, 16, 0.1, "linear", 0.01, 0.0, True, True, True, 8)
LABELS = np.arange(120) % 3


def task(graph="syn", device="cpu", scale=1.0):
    """Only the verb between the two entities shows the label."""
    parsed = Parses.join([sentence([1, ROOT, 1], (0, 1), (2, 3), ["s", "root", "o"])] * 120)
    vectors = np.random.default_rng(0).normal(0, 0.1, (360, 3)).astype(np.float32)
    vectors[1::3] += np.eye(3)[LABELS]
    shards = [
        TokenVectors(scale * part[::-1].copy(), np.arange(180)[::-1])
        for part in np.split(vectors, 2)
    ]
    features, every = FeatureTable(shards, torch.device(device)), np.arange(120)
    graph, entities = build_graph(graph, parsed), parsed.entity_tokens()
    return TrainingData(
        features, graph, parsed.offsets, entities, every[:90], LABELS[:90], every[90:]
    )


def accuracy(predicted):
    return float((predicted == LABELS[90:]).mean())


def curve(trainer):
    return [(epoch.train_loss, epoch.dev_score) for epoch in trainer.epochs(accuracy)]


@devices
@pytest.mark.parametrize("layer", LAYERS)
def test_it_learns_what_only_the_graph_can_show(layer, device):
    settings = replace(SETTINGS, layer=layer)
    assert curve(Trainer(task("syn", device), settings, 0))[-1][1] == 1
    assert curve(Trainer(task("none", device), settings, 0))[-1][1] < 0.6


def test_a_seed_repeats_exactly_and_another_differs():
    first, again, other = (curve(Trainer(task(), SETTINGS, seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_it_returns_to_the_epoch_that_was_best_on_dev():
    trainer, scores = Trainer(task(), replace(SETTINGS, epochs=3), 0), iter([0.1, 0.9, 0.5])
    seen = [trainer.predict(np.arange(9)) for _ in trainer.epochs(lambda _: next(scores))]
    trainer.return_to_best()
    assert trainer.best_epoch == 2 and (trainer.predict(np.arange(9)) == seen[1]).all()


@pytest.mark.parametrize("layer", LAYERS)
def test_a_snapshot_goes_on_exactly_as_the_trainer_would(layer):
    settings = replace(SETTINGS, layer=layer)
    whole = Trainer(task(), settings, 1)
    next(epoch for epoch in whole.epochs(accuracy) if epoch.number == 3)
    tensors, meta = whole.snapshot()
    arrays = {name: tensor.clone().numpy() for name, tensor in tensors.items()}
    expected = curve(whole)

    resumed = Trainer(task(), settings, 99)
    resumed.restore(arrays, json.loads(json.dumps(meta)))
    assert curve(resumed) == expected and resumed.best_epoch == whole.best_epoch


def test_a_loss_that_is_not_a_number_is_reported():
    with pytest.raises(Diverged, match="epoch 1"):
        curve(Trainer(task(scale=np.float32("inf")), SETTINGS, 0))
