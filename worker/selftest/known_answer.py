"""A task whose answers are known, since each example's label is in the vector of its subject."""

from dataclasses import replace

import numpy as np
import torch

from recli.shared.errors import RecliError
from recli.shared.specs.models import GnnConfig
from recli.worker.hardware.kernel import check_product
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.inputs.generated import random_parses
from recli.worker.pipeline.graphs.building import build_graph
from recli.worker.training.loop import Diverged
from recli.worker.training.trainer import Trainer, TrainingData


def easy_task(
    device: torch.device, graph: str, train: int = 64, width: int = 32, longest: int = 15
) -> TrainingData:
    """It has half as many dev examples, which it scores by accuracy."""
    every, random = np.arange(train + train // 2), np.random.default_rng(0)
    parses, labels = random_parses(every % (longest - 3) + 4, random), every // 2 % 3
    vectors = random.normal(0, 0.2, (len(parses.words), width)).astype(np.float32)
    vectors[parses.offsets[:-1], labels] += 2
    return TrainingData(
        FeatureTable([TokenVectors(vectors, np.arange(len(vectors)))], device),
        replace(ExampleGraphs.of(parses, build_graph(graph, parses)), passages=parses.passages()),
        *(every[:train], labels[:train], every[train:]),
        lambda predicted: float((predicted == labels[train:]).mean()),
    )


def check_training(device: torch.device) -> None:
    check_product(device)
    config = GnnConfig(hidden=16, lr=0.03, batch_size=16, dropout=0.1, weight_decay=0, epochs=8)
    try:
        score = max(
            own.dev_score for own in Trainer(easy_task(device, "chain"), config, 0).epochs()
        )
    except Diverged:
        raise RecliError("It gave NaN in a small training with a known answer.") from None
    if score < 0.9:
        raise RecliError(f"It got {1 - score:.0%} wrong in a small training with a known answer.")
