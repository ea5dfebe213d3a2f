"""Epochs, the best one on dev, and snapshots from which training goes on exactly."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from recli.shared import pulse
from recli.worker.hardware.heap import release_free_memory

WARM_UP_SHARE = 0.1
_STEPS_BETWEEN_RELEASES = 12

Output = TypeVar("Output")  # what a model makes of dev


class Epoch(NamedTuple):
    number: int  # from 1
    train_loss: float
    dev_score: float
    train_seconds: float


class Diverged(ArithmeticError):
    """The loss or a prediction is no longer a number."""


class TrainingLoop(Generic[Output]):
    """A subclass sets the model and the optimiser, trains an epoch, and predicts and scores dev."""

    model: nn.Module
    _optimiser: torch.optim.Optimizer

    def __init__(self, epochs: int, seed: int, device: torch.device) -> None:
        torch.manual_seed(seed)
        self._random = np.random.default_rng(seed)
        self._epochs, self._device = epochs, device
        self._step = 0
        self._loss_so_far, self._seconds_so_far = 0.0, 0.0  # of an epoch that is under way
        self._started = 0.0
        # Each is called where a snapshot is safe, with the share of the epoch that is done.
        self.within_epoch: list[Callable[[float], object]] = []
        self.epochs_done = 0
        self.best_epoch: int | None = None
        self._best_score = -math.inf
        self._best_weights: dict[str, Tensor] = {}
        self._best_output: Output | None = None

    def _train_epoch(self) -> float:
        raise NotImplementedError

    @property
    def steps_done(self) -> int:
        return self._step

    def _begin_step(self, share: float) -> None:
        """With that share of each group's highest learning rate."""
        for group in self._optimiser.param_groups:
            group["lr"] = group.setdefault("highest_lr", group["lr"]) * share
        self._step += 1

    def _run_steps(
        self, units: np.ndarray, size: int, step: Callable[[np.ndarray], Tensor], is_long: bool
    ) -> float:
        """The rest of an epoch, and its mean loss. A batch has all examples of `size` units."""
        random = copy.deepcopy(self._random)  # a snapshot within the epoch draws the same order
        turns = np.argsort(random.permutation(units.max() + 1))[units] // size
        # Each is sorted, so that its features are read in the order in which they are stored.
        batches = np.split(np.argsort(turns, kind="stable"), np.cumsum(np.bincount(turns))[:-1])
        loss: Tensor | float = self._loss_so_far
        for batch in batches[self._step - self.epochs_done * len(batches) :]:
            loss = loss + step(batch) * len(batch)
            if is_long:
                if self._device.type == "cpu" and not self._step % _STEPS_BETWEEN_RELEASES:
                    release_free_memory()
                self._pause(float(loss), self._step / len(batches) - self.epochs_done)
        self._random = random
        return float(loss) / len(units)

    def _update_weights(self) -> None:
        if self._device.type == "cpu":  # torch would ask CUDA, and fail under an old driver
            for kind in ("accelerator", "cuda"):
                setattr(self._optimiser, f"_{kind}_graph_capture_health_check", lambda: None)
        self._optimiser.step()
        self._optimiser.zero_grad()
        pulse.beat()

    def _pause(self, loss: float, share: float) -> None:
        """Between two steps. `loss` is the epoch's sum so far."""
        self._loss_so_far, self._seconds_so_far = loss, time.perf_counter() - self._started
        for watch in self.within_epoch:
            watch(share)

    def _predict_dev(self) -> Output:
        raise NotImplementedError

    def _score_dev(self) -> tuple[float, Output | None]:
        """With what `_predict_dev` gave, if that was called."""
        raise NotImplementedError

    def best_dev_output(self) -> Output:
        """After `return_to_best`. It is computed only if that epoch's is not at hand."""
        return self._predict_dev() if self._best_output is None else self._best_output

    def epochs(self) -> Iterator[Epoch]:
        """Train the remaining epochs."""
        while self.epochs_done < self._epochs:
            self._started = time.perf_counter() - self._seconds_so_far
            self.model.train()
            loss = self._train_epoch()
            seconds = time.perf_counter() - self._started
            self._loss_so_far = self._seconds_so_far = 0.0
            self.epochs_done += 1
            if not math.isfinite(loss):
                raise Diverged(f"The loss became {loss} in epoch {self.epochs_done}. Lower lr.")
            score, output = self._score_dev()
            if score >= self._best_score:
                self.best_epoch, self._best_score = self.epochs_done, score
                self._best_output = output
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
        tensors["random/cpu"] = torch.get_rng_state()
        if self._device.type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state(self._device)
        counts = [self._step, self.epochs_done, self.best_epoch, self._best_score]
        so_far, shuffle = [self._loss_so_far, self._seconds_so_far], self._random.bit_generator
        return tensors, {"counts": counts, "so_far": so_far, "shuffle": shuffle.state}

    def restore(self, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> None:
        def section(name: str) -> dict[str, Tensor]:
            found = (key for key in arrays if key.startswith(f"{name}/"))
            return {key.partition("/")[2]: torch.tensor(arrays[key]) for key in found}

        self.model.load_state_dict(section("model"))
        self._best_weights, self._best_output = section("best"), None
        optimiser = self._optimiser.state_dict()
        for key, value in section("adam").items():
            number, name = key.split("/")
            optimiser["state"].setdefault(int(number), {})[name] = value
        self._optimiser.load_state_dict(optimiser)
        random = section("random")
        torch.set_rng_state(random["cpu"].clone())
        if self._device.type == "cuda" and "cuda" in random:
            torch.cuda.set_rng_state(random["cuda"].clone(), self._device)
        self._step, self.epochs_done, self.best_epoch, self._best_score = meta["counts"]
        self._loss_so_far, self._seconds_so_far = meta.get("so_far", (0.0, 0.0))
        self._random.bit_generator.state = meta["shuffle"]


def rise_and_fall(step: int, steps: int, warm_up_share: float) -> float:
    """The share of the highest learning rate: a linear warm-up, then a linear decay."""
    warm_up = math.ceil(warm_up_share * steps)
    return min((step + 1) / warm_up, (steps - step) / max(steps - warm_up, 1), 1)
