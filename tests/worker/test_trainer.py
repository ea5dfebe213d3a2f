import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from recli.shared.calibration import probabilities_of
from recli.shared.registry import LAYERS
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.inputs.parses import ROOT, Parses
from recli.worker.pipeline.graphs.building import build_graph
from recli.worker.training.loop import Diverged
from recli.worker.training.trainer import Trainer, TrainingData
from tests.support.models import config_of
from tests.worker.models.test_parity import devices
from tests.worker.strategies import sentence

SETTINGS = config_of()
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
    graphs = ExampleGraphs.of(parsed, build_graph(graph, parsed))
    return TrainingData(features, graphs, every[:90], LABELS[:90], every[90:], accuracy)


def accuracy(predicted):
    return float((predicted == LABELS[90:]).mean())


def curve(trainer):
    return [(epoch.train_loss, epoch.dev_score) for epoch in trainer.epochs()]


@devices
@pytest.mark.parametrize("layer", LAYERS)
def test_it_learns_what_only_the_graph_can_show(layer, device):
    config = replace(SETTINGS, layer=layer)
    assert curve(Trainer(task("syn", device), config, 0))[-1][1] == 1
    assert curve(Trainer(task("none", device), config, 0))[-1][1] < 0.6


def test_a_seed_repeats_exactly_and_another_differs():
    first, again, other = (curve(Trainer(task(), SETTINGS, seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_it_returns_to_the_epoch_that_was_best_on_dev():
    scores = iter([0.1, 0.9, 0.5])
    trainer = Trainer(
        replace(task(), score_dev=lambda _: next(scores)), replace(SETTINGS, epochs=3), 0
    )
    seen = [trainer.logits(np.arange(9)) for _ in trainer.epochs()]
    trainer.return_to_best()
    assert trainer.best_epoch == 2 and (trainer.logits(np.arange(9)) == seen[1]).all()


@pytest.mark.parametrize(
    ("model", "changed"),
    [
        *(("gnn", {"layer": layer}) for layer in LAYERS),
        ("pooled-gcn", {"layer": "gcn", "bilstm": True, "optimiser": "sgd", "tag_width": 2}),
    ],
)
def test_a_snapshot_goes_on_exactly_as_the_trainer_would(model, changed):
    config = config_of(model, **changed)
    whole = Trainer(task(), config, 1)
    next(epoch for epoch in whole.epochs() if epoch.number == 3)
    tensors, meta = whole.snapshot()
    arrays = {name: tensor.clone().numpy() for name, tensor in tensors.items()}
    expected = curve(whole)

    resumed = Trainer(task(), config, 99)
    resumed.restore(arrays, json.loads(json.dumps(meta)))
    assert curve(resumed) == expected and resumed.best_epoch == whole.best_epoch


def test_a_loss_that_is_not_a_number_is_reported():
    with pytest.raises(Diverged, match="epoch 1"):
        curve(Trainer(task(scale=np.float32("inf")), SETTINGS, 0))


def test_class_weights_lift_a_rare_class():
    data = task("none")
    skewed = replace(data, train_labels=(np.arange(90) % 10 == 0).astype(int))

    def chance_of_rare(weights):
        trainer = Trainer(
            skewed,
            replace(SETTINGS, class_weights=weights, batch_size=90, epochs=30, self_loops=False),
            0,
        )
        curve(trainer)
        return probabilities_of(trainer.logits(data.dev))[:, 1].mean()

    chances = [chance_of_rare(weights) for weights in ("none", "sqrt", "balanced")]
    assert chances[0] < chances[1] < chances[2] == pytest.approx(0.5, abs=0.02)
