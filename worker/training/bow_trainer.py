"""Fits the model `bow` as a linear support vector machine."""

import warnings

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from recli.shared.specs.models import BowConfig
from recli.worker.models.bow import BowNetwork, counts_of
from recli.worker.training.trainer import Learner, TrainingData, class_weights


class BowTrainer(Learner):
    """Its one epoch is the whole fit."""

    model: BowNetwork
    _config: BowConfig

    def __init__(self, data: TrainingData, config: BowConfig, seed: int) -> None:
        super().__init__(data, config, seed)
        self._seed = seed

    def _train_epoch(self) -> float:
        data, labels = self._data, self._data.train_labels
        counts = counts_of([data.graphs.passages[number] for number in data.train.tolist()])
        self.model.learn_terms(counts)
        vectors, weights = self.model.vectors(counts), class_weights(self._config, labels)[labels]
        machine = LinearSVC(C=self._config.c, dual=True, random_state=self._seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            machine.fit(vectors, labels, weights / weights.mean())
        weight, bias = machine.coef_.T, machine.intercept_
        if len(bias) == 1:  # two labels have one score
            weight, bias = weight * [-1, 1], bias * [-1, 1]
        self.model.weight = torch.tensor(weight, dtype=torch.float32).contiguous()
        self.model.bias = torch.tensor(bias, dtype=torch.float32)
        signs = np.where(labels[:, None] == np.arange(len(bias)), 1, -1)
        return float(((1 - signs * (vectors @ weight + bias)).clip(min=0) ** 2).sum(1).mean())

    def return_to_best(self) -> None:
        """It has had no other weights."""
