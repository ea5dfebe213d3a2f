"""An exported model in memory. It holds no data, so any number of predictions can share it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from recli.shared.arrays import read_artifact
from recli.shared.calibration import probabilities_of
from recli.shared.datasets.example import Example
from recli.shared.errors import InputError
from recli.shared.registry import MODELS
from recli.shared.site import Site
from recli.shared.specs.models import Reads
from recli.shared.specs.pipeline import PipelineSpec, unmasked
from recli.worker.inference.manifest import (
    TAGGER_FILE,
    WEIGHTS_FILE,
    damaged,
    read_manifest,
    read_members,
)
from recli.worker.inputs.batches import Batches
from recli.worker.inputs.devices import default_device
from recli.worker.inputs.examples import MASK, ROLES, ExampleGraphs
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.models.network import Network, Shape, make_network
from recli.worker.pipeline.knowledge.new_pairs import Edits, ModelKnowledge
from recli.worker.pipeline.steps import Pipeline, Prepared
from recli.worker.pipeline.tagging import Tagger


class Ensemble:
    """An export's models. Most have one."""

    def __init__(self, folder: Path, site: Site, device: torch.device | None = None) -> None:
        self.folder, folders = folder, read_members(folder)
        device = device or default_device(site.gpus)
        self.pipeline = Pipeline(site, device, Path)
        self.members = [Classifier(own, self.pipeline, device) for own in folders]
        self.weights, self.manifest = list(folders.values()), self.members[0].manifest
        if any(own.manifest.labels != self.manifest.labels for own in self.members):
            raise damaged(folder, "its members have different labels")
        manifests = [member.manifest for member in self.members]
        self.semantic = {name: v for own in manifests for name, v in own.semantic.items()}
        self.needs_ids = any(own.knowledge and not own.knowledge.wordnet for own in manifests)
        self.has_tagger = self.manifest.tagger is not None
        self._inputs = [m.model_dump_json(include={*PipelineSpec.model_fields}) for m in manifests]

    @cached_property
    def tagger(self) -> Tagger:
        """The first member's, whose features it reads."""
        spec, folder, features = (
            self.manifest.tagger,
            self.members[0].folder,
            self.manifest.features,
        )
        assert spec
        with torch.random.fork_rng(devices=[]):
            tagger = Tagger(self.pipeline, unmasked(features), spec.params, spec.shape)
        _load_weights(tagger.network, read_artifact(folder / TAGGER_FILE).arrays, folder)
        return tagger

    def prepare(
        self,
        examples: Sequence[Example],
        knowledge: Sequence[ModelKnowledge | None],
        imported: Mapping[str, Any] | None = None,
    ) -> list[Prepared]:
        """For each member. Those that are alike share theirs."""
        found: dict[str, Prepared] = {}
        prepared = []
        for member, key, own in zip(self.members, self._inputs, knowledge, strict=True):
            if own or key not in found:
                found[key] = self.pipeline.run(member.manifest, examples, own, imported)
            prepared.append(found[key])
        return prepared

    def chances(self, prepared: Sequence[Prepared]) -> np.ndarray:
        """For each example and label."""
        logits = [
            m.logits(p.graphs, p.vectors) for m, p in zip(self.members, prepared, strict=True)
        ]
        return probabilities_of(np.tensordot(self.weights, logits, 1))


def _load_weights(network: torch.nn.Module, weights: Mapping[str, Any], folder: Path) -> None:
    try:
        network.load_state_dict({name: torch.tensor(own) for name, own in weights.items()})
    except RuntimeError:
        raise damaged(folder, "its weights do not fit its inputs") from None


class Classifier:
    def __init__(self, folder: Path, pipeline: Pipeline, device: torch.device) -> None:
        self.manifest, self._pipeline, self._device = read_manifest(folder), pipeline, device
        self.folder = folder = folder.absolute()
        self._config = MODELS[self.manifest.model].of(self.manifest.params)
        self._weights = read_artifact(folder / WEIGHTS_FILE).arrays
        self._network = cache(self._make_network)
        self._unedited = cache(lambda hops: ModelKnowledge(folder / "knowledge", hops, Edits()))

    def knowledge(self, edits: Edits) -> ModelKnowledge | None:
        if not (spec := self.manifest.knowledge):
            return None
        if not edits:
            return self._unedited(spec.hops)
        found = ModelKnowledge(self.folder / "knowledge", spec.hops, edits)
        if edits.removed and (absent := found.absent(edits.removed)):
            fact = " ".join(absent[0])
            raise InputError(f"There is no fact {fact} to remove. Check its direction.")
        return found

    @property
    def reads_types(self) -> bool:
        """Whether it reads text, and had the entities' types in it."""
        had_types = bool({*self.manifest.tags[MASK]} - {"", *ROLES})
        params = self.manifest.params
        is_marked = params.get("markers") != "none" or params.get("classifier") == "pairwise"
        return self._config.reads != Reads.VECTORS and had_types and is_marked

    def logits(self, graphs: ExampleGraphs, vectors: list[TokenVectors]) -> np.ndarray:
        """Calibrated, if the model is."""
        features = FeatureTable(vectors, self._device)
        network = self._network(features.width)
        batches = Batches(self._as_trained(graphs, network.typed), features, network.reach)
        logits = network.logits(batches, np.arange(len(graphs.spans)))
        return logits.astype(np.float64) / (self.manifest.temperature or 1)

    @torch.random.fork_rng(devices=[])
    def _make_network(self, width: int) -> Network:
        own = self.manifest
        encoder = self._pipeline.encoder_to_train(own.features)
        shape = Shape(width, len(own.labels), own.edge_types, own.tags, encoder)
        network = make_network(self._config, shape)
        _load_weights(network, self._weights, self.folder)
        return network.to(self._device)

    def _as_trained(self, graphs: ExampleGraphs, typed: bool) -> ExampleGraphs:
        """With the training data's numbers for edge types and tags."""
        graphs, trained = graphs.switched(**self._config.switches), self.manifest.tags
        if typed:
            graphs = replace(graphs, graph=graphs.graph.retyped(self.manifest.edge_types))
        if not self.reads_types:
            graphs = replace(graphs, passages=[p._replace(types=("", "")) for p in graphs.passages])
        is_masked = self.manifest.params.get("mask_entities")
        if is_masked and (new := {*graphs.tag_names[MASK]} - {*trained[MASK]}):
            raise InputError(
                f"This model masks entities by their types, and has no mask for {min(new)!r}. "
                f"Give subject_type and object_type as in training: {', '.join(trained[MASK][1:])}."
            )
        columns = [
            np.array([known.index(name) if name in known else 0 for name in names])[column]
            for names, known, column in zip(graphs.tag_names, trained, graphs.tags.T, strict=True)
        ]
        return replace(graphs, tags=np.stack(columns, 1), tag_names=trained)
