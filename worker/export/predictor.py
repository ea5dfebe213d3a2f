"""Runs an exported model."""

import pkgutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from shared.catalog import MODELS, TYPED_LAYERS
from shared.errors import InputError
from shared.hyperparameters import Hyperparameters
from shared.store.arrays import read_artifact
from worker.export.manifest import WEIGHTS_FILE, damaged
from worker.graphs.examples import MASK, ExampleGraphs
from worker.models.classifier import Classifier
from worker.training.features import FeatureTable, TokenVectors


class Predictor:
    def __init__(self, folder: Path, manifest: dict[str, Any], device: torch.device) -> None:
        self.labels: list[str] = manifest["labels"]
        self._folder, self._manifest, self._device = folder, manifest, device
        self._settings = Hyperparameters.among(manifest["params"])
        self._weights = read_artifact(folder / WEIGHTS_FILE).arrays
        self._model: Classifier | None = None

    def probabilities(self, graphs: ExampleGraphs, vectors: list[TokenVectors]) -> np.ndarray:
        graphs, features = self._as_trained(graphs), FeatureTable(vectors, self._device)
        if self._model is None:
            make = pkgutil.resolve_name(MODELS[self._manifest["model"]])
            self._model = make(graphs, features, len(self.labels), self._settings).to(self._device)
            weights = {name: torch.tensor(weight) for name, weight in self._weights.items()}
            try:
                self._model.load_state_dict(weights)
            except RuntimeError:
                raise damaged(self._folder, "its weights do not fit its inputs") from None
        self._model.read(graphs, features)
        return self._model.predict(np.arange(len(graphs.spans)))

    def _as_trained(self, graphs: ExampleGraphs) -> ExampleGraphs:
        """With the training data's numbers for edge types and tags."""
        settings, trained = self._settings, self._manifest["tags"]
        graphs = graphs.switched(**settings.switches)
        if settings.layer in TYPED_LAYERS:
            graphs = replace(graphs, graph=graphs.graph.retyped(self._manifest["edge_types"]))
        if settings.mask_entities and (new := {*graphs.tag_names[MASK]} - {*trained[MASK]}):
            raise InputError(
                f"This model masks entities by their types, and has no mask for {min(new)!r}. "
                f"Give subject_type and object_type as in training: {', '.join(trained[MASK][1:])}."
            )
        columns = [
            np.array([known.index(name) if name in known else 0 for name in names])[column]
            for names, known, column in zip(graphs.tag_names, trained, graphs.tags.T, strict=True)
        ]
        return replace(graphs, tags=np.stack(columns, 1), tag_names=trained)
