"""Trains one model, and keeps the epoch that is best on dev."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shared.hyperparameters import Hyperparameters
from worker.graphs.graph import Graph
from worker.graphs.receptive_field import ReceptiveFields
from worker.models.classifier import GraphClassifier
from worker.training.features import FeatureTable

WARM_UP_SHARE = 0.1
_PREDICTION_BATCH = 128


@dataclass(frozen=True)
class TrainingData:
    features: FeatureTable
    graph: Graph
    offsets: np.ndarray  # of each example's tokens
    entities: np.ndarray  # each example's subject and object token
    train: np.ndarray  # example numbers
    train_labels: np.ndarray  # their class numbers, from 0 with no gaps
    dev: np.ndarray


@dataclass(frozen=True)
class Epoch:
    number: int  # from 1
    train_loss: float
    dev_score: float
    train_seconds: float


class Diverged(ArithmeticError):
    """The loss is no longer a number."""


class Trainer:
    def __init__(self, data: TrainingData, settings: Hyperparameters, seed: int) -> None:
        torch.manual_seed(seed)
        self._random = np.random.default_rng(seed)
        self._data, self._settings = data, settings
        graph = data.graph.switched(
            data.offsets[-1],
            reverse_edges=settings.reverse_edges,
            self_loops=settings.self_loops,
            edge_labels=settings.edge_labels,
        )
        self.edge_types = graph.types
        self._fields = ReceptiveFields(graph, data.offsets, data.entities)
        self.model = GraphClassifier(
            settings.layer,
            len(graph.types),
            data.features.width,
            settings.hidden,
            int(data.train_labels.max()) + 1,
            settings.dropout,
        ).to(data.features.device)
        self._optimiser = torch.optim.AdamW(
            self.model.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
        )
        self._steps = settings.epochs * math.ceil(len(data.train) / settings.batch_size)
        self._step = 0

    def fit(
        self, score_dev: Callable[[np.ndarray], float], go_on: Callable[[Epoch], bool]
    ) -> Epoch:
        """Train until the last epoch or until `go_on` says no, and return to the best epoch.

        `score_dev` is given the class numbers predicted for the dev examples.
        """
        best, weights = None, self.model.state_dict()
        best_weights = {name: torch.empty_like(weight) for name, weight in weights.items()}
        for number in range(1, self._settings.epochs + 1):
            started = time.perf_counter()
            loss = self._train_epoch()
            seconds = time.perf_counter() - started
            if not math.isfinite(loss):
                raise Diverged(f"The loss became {loss} in epoch {number}. Lower lr.")
            epoch = Epoch(number, loss, score_dev(self.predict(self._data.dev).argmax(1)), seconds)
            if best is None or epoch.dev_score >= best.dev_score:
                best = epoch
                for name, weight in weights.items():
                    best_weights[name].copy_(weight)
            if not go_on(epoch):
                break
        assert best is not None
        self.model.load_state_dict(best_weights)
        return best

    def step(self, positions: np.ndarray) -> Tensor:
        """One update on the train examples at `positions`. Returns their mean loss."""
        for group in self._optimiser.param_groups:
            group["lr"] = self._learning_rate()
        self._step += 1
        logits = self._logits(self._data.train[positions])
        labels = torch.from_numpy(self._data.train_labels[positions]).to(logits.device)
        loss = functional.cross_entropy(
            logits, labels, label_smoothing=self._settings.label_smoothing
        )
        loss.backward()
        self._optimiser.step()
        self._optimiser.zero_grad()
        return loss.detach()

    @torch.no_grad()
    def predict(self, examples: np.ndarray) -> np.ndarray:
        """The probability of each class, for each example."""
        self.model.eval()
        logits = [self._logits(part) for part in _batches(examples, _PREDICTION_BATCH)]
        self.model.train()
        return torch.cat(logits).softmax(1).cpu().numpy()

    def _train_epoch(self) -> float:
        order = self._random.permutation(len(self._data.train))
        losses = (self.step(part) * len(part) for part in _batches(order, self._settings.batch_size))
        return float(sum(losses)) / len(order)

    def _logits(self, examples: np.ndarray) -> Tensor:
        batch = self._fields.batch(examples)
        return self.model(self._data.features.gather(batch.tokens), batch)

    def _learning_rate(self) -> float:
        if self._settings.schedule == "constant":
            return self._settings.lr
        warm_up = math.ceil(WARM_UP_SHARE * self._steps)
        rise = (self._step + 1) / warm_up
        fall = (self._steps - self._step) / max(self._steps - warm_up, 1)
        return self._settings.lr * min(rise, fall, 1)


def _batches(items: np.ndarray, size: int) -> list[np.ndarray]:
    return [items[start : start + size] for start in range(0, len(items), size)]
