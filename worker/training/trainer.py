"""Trains a relation classifier."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recli.shared import pulse
from recli.shared.specs.models import ModelConfig
from recli.worker.inputs import devices
from recli.worker.inputs.batches import Batches
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import FeatureTable
from recli.worker.models.backends.choice import backend_for
from recli.worker.models.backends.dropout import BatchMasks
from recli.worker.models.layers.relation_weights import RelationWeights
from recli.worker.models.network import Network, Shape, make_network
from recli.worker.training.loop import Diverged, TrainingLoop, rise_and_fall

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
    model: Network

    def __init__(self, data: TrainingData, config: ModelConfig, seed: int, parts: int = 1) -> None:
        """With several `parts`, a batch needs less memory and gives the same update."""
        super().__init__(config.epochs, seed, data.features.device)
        self._data, self._config, self._parts = data, config, parts
        graphs, labels = data.graphs.switched(**config.switches), int(data.train_labels.max()) + 1
        self.shape = Shape(data.features.width, labels, graphs.graph.types, graphs.tag_names)
        self.model = make_network(config, self.shape).to(self._device)
        self.batches = Batches(graphs, data.features, self.model.reach)
        self._optimiser = _optimiser_for(self.model, self._device, parts)
        self._class_weights = None
        if power := {"none": 0, "sqrt": 0.5, "balanced": 1}[config.class_weights]:
            weights = np.bincount(data.train_labels).astype(np.float32) ** -power
            self._class_weights = torch.from_numpy(weights).to(self._device)
        self._steps = config.epochs * math.ceil(len(data.train) / config.batch_size)

    @devices.whole_float32()
    def step(self, positions: np.ndarray) -> Tensor:
        """One update on the train examples at `positions`. Returns their mean loss."""
        config = self._config
        share = rise_and_fall(self._step, self._steps, _WARM_UP_SHARE)
        for group in self._optimiser.param_groups:
            group["lr"] = config.lr * (share if config.schedule == "linear" else 1)
        self._step += 1
        loss = self._backward(positions) if self._parts == 1 else self._accumulate(positions)
        if config.optimiser == "sgd":
            nn.utils.clip_grad_norm_(self.model.parameters(), _LONGEST_SGD_GRADIENT)
        self._update_weights()
        return loss

    def predict(self, examples: np.ndarray) -> np.ndarray:
        probabilities = self.model.predict(self.batches, examples, self._parts)
        if np.isnan(probabilities).any():
            raise Diverged(f"Predictions became NaN after epoch {self.epochs_done}. Lower lr.")
        return probabilities

    def _backward(self, positions: np.ndarray, whole: np.ndarray | None = None) -> Tensor:
        """Adds to the gradients. Given the `whole` batch, it adds and returns this part's share."""
        logits, penalty = self.model(self.batches.of(self._data.train[positions]))
        loss = functional.cross_entropy(
            logits,
            self._labels(positions),
            self._class_weights,
            label_smoothing=self._config.label_smoothing,
        )
        if whole is not None:
            loss = loss * (self._weight(positions) / self._weight(whole))
            penalty = penalty * (len(positions) / len(whole))
        (loss + penalty).backward()
        return loss.detach()

    def _accumulate(self, positions: np.ndarray) -> Tensor:
        parts, masks = np.array_split(positions, min(self._parts, len(positions))), BatchMasks()
        cards = [self._device] if self._device.type == "cuda" else []
        for part in parts:
            with masks.counting(), torch.random.fork_rng(cards):
                self.model(self.batches.of(self._data.train[part]))
        losses = []
        for number, part in enumerate(parts):
            with masks.applying(number), torch.random.fork_rng(cards, number < len(parts) - 1):
                losses.append(self._backward(part, positions))
            pulse.beat()
        return torch.stack(losses).sum()

    def _labels(self, positions: np.ndarray) -> Tensor:
        return devices.upload(self._data.train_labels[positions], self._device)

    def _weight(self, positions: np.ndarray) -> Tensor | int:
        """What the loss of these examples is divided by."""
        weights = self._class_weights
        return len(positions) if weights is None else weights[self._labels(positions)].sum()

    def _train_epoch(self) -> float:
        order = self._random.permutation(len(self._data.train))
        losses = (self.step(part) * len(part) for part in _batches(order, self._config.batch_size))
        return float(sum(losses)) / len(order)

    def _score_dev(self) -> float:
        return self._data.score_dev(self.predict(self._data.dev).argmax(1))


def _optimiser_for(model: Network, device: torch.device, parts: int) -> torch.optim.Optimizer:
    lr, decay = model.config.lr, model.config.weight_decay
    if model.config.optimiser == "sgd":
        return torch.optim.SGD(model.parameters(), lr, weight_decay=decay, fused=True)
    # The compiled kernels update a matrix from one part's gradient, without storing it.
    backend = backend_for(device, trains_with_adamw=parts == 1)
    for module in model.modules():
        if isinstance(module, RelationWeights):
            module.backend = backend
    return backend.adamw(model.parameters(), lr, decay)


def _batches(items: np.ndarray, size: int) -> list[np.ndarray]:
    """Each is sorted, so that its features are read in the order in which they are stored."""
    return [np.sort(items[start : start + size]) for start in range(0, len(items), size)]
