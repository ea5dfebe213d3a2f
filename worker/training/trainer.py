"""Trains a relation classifier."""

import math
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.catalog import MODELS
from shared.hyperparameters import Hyperparameters
from worker import kernels
from worker.graphs.examples import ExampleGraphs
from worker.models.classifier import Classifier
from worker.training import devices
from worker.training.features import FeatureTable
from worker.training.loop import TrainingLoop, rise_and_fall

_WARM_UP_SHARE = 0.1
_LONGEST_SGD_GRADIENT = 5.0


@dataclass(frozen=True)
class TrainingData:
    features: FeatureTable
    graphs: ExampleGraphs
    train: np.ndarray  # example numbers
    train_labels: np.ndarray  # their class numbers, from 0 with no gaps
    dev: np.ndarray
    score_dev: Callable[[np.ndarray], float]  # is given the classes predicted for dev


class Trainer(TrainingLoop):
    model: Classifier

    def __init__(
        self, data: TrainingData, settings: Hyperparameters, seed: int, model: str = "gnn"
    ) -> None:
        super().__init__(settings.epochs, seed, data.features.device)
        self._data, self._settings = data, settings
        self.graphs = data.graphs.switched(**settings.switches)
        labels = int(data.train_labels.max()) + 1
        make_model = pkgutil.resolve_name(MODELS[model])
        self.model = make_model(self.graphs, data.features, labels, settings).to(self._device)
        self._optimiser = _optimiser_for(self.model, settings, self._device)
        self._class_weights = None
        if power := {"none": 0, "sqrt": 0.5, "balanced": 1}[settings.class_weights]:
            weights = np.bincount(data.train_labels).astype(np.float32) ** -power
            self._class_weights = torch.from_numpy(weights).to(self._device)
        self._steps = settings.epochs * math.ceil(len(data.train) / settings.batch_size)

    def step(self, positions: np.ndarray) -> Tensor:
        """One update on the train examples at `positions`. Returns their mean loss."""
        settings = self._settings
        share = rise_and_fall(self._step, self._steps, _WARM_UP_SHARE)
        for group in self._optimiser.param_groups:
            group["lr"] = settings.lr * (share if settings.schedule == "linear" else 1)
        self._step += 1
        logits, penalty = self.model(self._data.train[positions])
        labels = devices.upload(self._data.train_labels[positions], self._device)
        loss = functional.cross_entropy(
            logits, labels, self._class_weights, label_smoothing=settings.label_smoothing
        )
        (loss + penalty).backward()
        if settings.optimiser == "sgd":
            nn.utils.clip_grad_norm_(self.model.parameters(), _LONGEST_SGD_GRADIENT)
        self._optimiser.step()
        self._optimiser.zero_grad()
        return loss.detach()

    def predict(self, examples: np.ndarray) -> np.ndarray:
        return self.model.predict(examples)

    def _train_epoch(self) -> float:
        order = self._random.permutation(len(self._data.train))
        losses = (
            self.step(part) * len(part) for part in _batches(order, self._settings.batch_size)
        )
        return float(sum(losses)) / len(order)

    def _score_dev(self) -> float:
        return self._data.score_dev(self.predict(self._data.dev).argmax(1))


def _optimiser_for(
    model: nn.Module, settings: Hyperparameters, device: torch.device
) -> torch.optim.Optimizer:
    is_one_core = device.type not in devices.BATCHED_DEVICES and torch.get_num_threads() == 1
    if settings.optimiser == "adamw" and is_one_core and kernels.can_compile():
        from worker.kernels.optimiser import FactorAdamW

        return FactorAdamW(model, settings.lr, settings.weight_decay)
    optimiser = torch.optim.SGD if settings.optimiser == "sgd" else torch.optim.AdamW
    return optimiser(
        model.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
    )


def _batches(items: np.ndarray, size: int) -> list[np.ndarray]:
    """Each is sorted, so that its features are read in the order in which they are stored."""
    return [np.sort(items[start : start + size]) for start in range(0, len(items), size)]
