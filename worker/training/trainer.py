"""Trains one model, and keeps the epoch that is best on dev."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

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


class Epoch(NamedTuple):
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
            graph.types,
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
        self.epochs_done = 0
        self.best_epoch: int | None = None
        self._best_score = -math.inf
        self._best_weights: dict[str, Tensor] = {}

    def epochs(self, score_dev: Callable[[np.ndarray], float]) -> Iterator[Epoch]:
        """Train the remaining epochs. `score_dev` is given the classes predicted for dev."""
        while self.epochs_done < self._settings.epochs:
            started = time.perf_counter()
            loss = self._train_epoch()
            seconds = time.perf_counter() - started
            self.epochs_done += 1
            if not math.isfinite(loss):
                raise Diverged(f"The loss became {loss} in epoch {self.epochs_done}. Lower lr.")
            score = score_dev(self.predict(self._data.dev).argmax(1))
            if score >= self._best_score:
                self.best_epoch, self._best_score = self.epochs_done, score
                self._best_weights.clear()
                self._best_weights.update(
                    (n, w.clone()) for n, w in self.model.state_dict().items()
                )
            yield Epoch(self.epochs_done, loss, score, seconds)

    def return_to_best(self) -> None:
        """End the training, with the weights of the epoch that was best on dev."""
        self.model.load_state_dict(self._best_weights)
        self._optimiser.state.clear()

    def snapshot(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Tensors and JSON from which `restore` goes on exactly as this trainer would."""
        tensors = {f"model/{name}": weight for name, weight in self.model.state_dict().items()}
        tensors |= {f"best/{name}": weight for name, weight in self._best_weights.items()}
        for number, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"adam/{number}/{name}": value for name, value in state.items()}
        device = self._data.features.device
        tensors["random/cpu"] = torch.get_rng_state()
        if device.type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state(device)
        counts = [self._step, self.epochs_done, self.best_epoch, self._best_score]
        return tensors, {"counts": counts, "shuffle": self._random.bit_generator.state}

    def restore(self, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> None:
        def section(name: str) -> dict[str, Tensor]:
            found = (key for key in arrays if key.startswith(f"{name}/"))
            return {key.partition("/")[2]: torch.from_numpy(arrays[key]) for key in found}

        self.model.load_state_dict(section("model"))
        self._best_weights = section("best")
        optimiser = self._optimiser.state_dict()
        for key, value in section("adam").items():
            number, name = key.split("/")
            optimiser["state"].setdefault(int(number), {})[name] = value
        self._optimiser.load_state_dict(optimiser)
        random, device = section("random"), self._data.features.device
        torch.set_rng_state(random["cpu"].clone())
        if device.type == "cuda" and "cuda" in random:
            torch.cuda.set_rng_state(random["cuda"].clone(), device)
        self._step, self.epochs_done, self.best_epoch, self._best_score = meta["counts"]
        self._random.bit_generator.state = meta["shuffle"]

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
        losses = (
            self.step(part) * len(part) for part in _batches(order, self._settings.batch_size)
        )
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
