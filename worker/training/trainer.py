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
from recli.worker.inputs.pieces import Pretrained
from recli.worker.models.backends.choice import backend_for
from recli.worker.models.backends.dropout import BatchMasks
from recli.worker.models.layers.relation_weights import RelationWeights
from recli.worker.models.network import Network, Shape, make_network
from recli.worker.training.loop import WARM_UP_SHARE, Diverged, TrainingLoop, rise_and_fall

_LONGEST_SGD_GRADIENT = 5.0


@dataclass(frozen=True)
class TrainingData:
    features: FeatureTable
    graphs: ExampleGraphs
    train: np.ndarray  # example numbers
    train_labels: np.ndarray  # their class numbers, from 0 with no gaps
    dev: np.ndarray
    score_dev: Callable[[np.ndarray], float]  # is given the classes predicted for dev
    encoder: Callable[[], Pretrained] | None = None


class Learner(TrainingLoop[np.ndarray]):
    """A network with its data. A subclass says how it is fitted."""

    model: Network

    def __init__(self, data: TrainingData, config: ModelConfig, seed: int, parts: int = 1) -> None:
        """With several `parts`, a batch needs less memory and gives the same update."""
        super().__init__(config.epochs, seed, data.features.device)
        self._data, self._config, self._parts = data, config, parts
        graphs, labels = data.graphs.switched(**config.switches), int(data.train_labels.max()) + 1
        names = graphs.graph.types, graphs.tag_names
        self.shape = Shape(data.features.width, labels, *names, data.encoder)
        self.model = make_network(config, self.shape).to(self._device)
        self.batches = Batches(graphs, data.features, self.model.reach)

    def logits(self, examples: np.ndarray) -> np.ndarray:
        if not len(examples):
            return np.zeros((0, self.shape.labels), np.float32)
        return self._checked(self.model.logits(self.batches, examples, self._parts))

    def _checked(self, logits: np.ndarray) -> np.ndarray:
        if not np.isfinite(logits).all():
            raise Diverged(f"Predictions became NaN after epoch {self.epochs_done}. Lower lr.")
        return logits

    def _predict_dev(self) -> np.ndarray:
        return self.logits(self._data.dev)

    def _score_dev(self) -> tuple[float, np.ndarray | None]:
        """Without dev examples, the last epoch is the best."""
        if not len(self._data.dev):
            return 0.0, None
        if self.epochs_done < self._epochs:  # the last is most often the best, which needs its own
            rough = self.model.rough_logits(self.batches, self._data.dev, self._parts)
            if rough is not None:
                return self._data.score_dev(self._checked(rough).argmax(1)), None
        logits = self._predict_dev()
        return self._data.score_dev(logits.argmax(1)), logits


class Trainer(Learner):
    def __init__(self, data: TrainingData, config: ModelConfig, seed: int, parts: int = 1) -> None:
        super().__init__(data, config, seed, parts)
        self._optimiser = _optimiser_for(self.model, self._device, parts)
        self._is_prepared = False
        self._class_weights = None
        if config.class_weights != "none":
            weights = class_weights(config, data.train_labels)
            self._class_weights = torch.from_numpy(weights).to(self._device)
        self._units = self.model.units(self.batches, data.train)
        self._steps = config.epochs * math.ceil((self._units.max() + 1) / config.batch_size)

    @devices.whole_float32()
    def step(self, positions: np.ndarray) -> Tensor:
        """One update on the train examples at `positions`. Returns their mean loss."""
        config = self._config
        share = rise_and_fall(self._step, self._steps, WARM_UP_SHARE)
        self._begin_step(share if config.schedule == "linear" else 1)
        backward = self._backward if self._parts == 1 else self._accumulate
        chunks = self.model.chunks(self.batches, self._data.train[positions])
        first, *others = (backward(positions[chunk], positions) for chunk in chunks)
        is_sgd = config.optimiser == "sgd"
        if longest := self.model.longest_gradient or _LONGEST_SGD_GRADIENT * is_sgd:
            nn.utils.clip_grad_norm_(self.model.parameters(), longest)
        self._update_weights()
        return sum(others, first)

    def _backward(self, positions: np.ndarray, whole: np.ndarray) -> Tensor:
        """Adds this part's share of the `whole` batch to the gradients, and returns its loss."""
        logits, penalty = self.model(self.batches.of(self._data.train[positions]))
        loss = functional.cross_entropy(
            logits,
            self._labels(positions),
            self._class_weights,
            label_smoothing=self._config.label_smoothing,
        )
        if len(positions) < len(whole):
            loss = loss * (self._weight(positions) / self._weight(whole))
            penalty = penalty * (len(positions) / len(whole))
        (loss + penalty).backward()
        pulse.beat()
        return loss.detach()

    def _accumulate(self, positions: np.ndarray, whole: np.ndarray) -> Tensor:
        parts, masks = np.array_split(positions, min(self._parts, len(positions))), BatchMasks()
        cards = [self._device] if self._device.type == "cuda" else []
        for part in parts:
            with masks.counting(), torch.random.fork_rng(cards):
                self.model(self.batches.of(self._data.train[part]))
        losses = []
        for number, part in enumerate(parts):
            with masks.applying(number), torch.random.fork_rng(cards, number < len(parts) - 1):
                losses.append(self._backward(part, whole))
        return torch.stack(losses).sum()

    def _labels(self, positions: np.ndarray) -> Tensor:
        return devices.upload(self._data.train_labels[positions], self._device)

    def _weight(self, positions: np.ndarray) -> Tensor | int:
        """What the loss of these examples is divided by."""
        weights = self._class_weights
        return len(positions) if weights is None else weights[self._labels(positions)].sum()

    def _train_epoch(self) -> float:
        if not self._is_prepared:
            self.model.prepare(self.batches, self._data.train)
            self._is_prepared = True
        size, is_long = self._config.batch_size, self.model.has_long_epochs
        return self._run_steps(self._units, size, self.step, is_long)


def class_weights(config: ModelConfig, labels: np.ndarray) -> np.ndarray:
    power = {"none": 0, "sqrt": 0.5, "balanced": 1}[config.class_weights]
    return np.bincount(labels).astype(np.float32) ** -power


def _optimiser_for(model: Network, device: torch.device, parts: int) -> torch.optim.Optimizer:
    lr, decay, groups = model.config.lr, model.config.weight_decay, model.parameter_groups()
    if model.config.optimiser == "sgd":
        return torch.optim.SGD(groups, lr, weight_decay=decay, fused=True)
    # The compiled kernels update a matrix from one part's gradient, without storing it.
    is_plain = parts == len(groups) == 1 and not model.longest_gradient
    backend = backend_for(device, trains_with_adamw=is_plain)
    for module in model.modules():
        if isinstance(module, RelationWeights):
            module.backend = backend
    return backend.adamw(groups, lr, decay)
