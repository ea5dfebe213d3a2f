"""Plans an annotated corpus's taggers, and the strict score of each final run."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from recli.orchestrator.planning.input_jobs import InputJobs
from recli.orchestrator.planning.work import PlannedCell
from recli.shared.datasets.annotated.excerpts import Excerpt
from recli.shared.resources import GpuGain
from recli.shared.specs.finetune import FinetuneConfig
from recli.shared.specs.grid import GridSpec
from recli.shared.specs.jobs import EncodeJob, Outline, StrictJob, TaggerJob
from recli.shared.specs.models import InputSize
from recli.shared.specs.pipeline import Encoding, Features, Text, unmasked
from recli.shared.specs.settings import Params
from recli.shared.specs.tagger import tagger_params

_LETTERS_PER_TOKEN = 4.5
_LIGHT_SECONDS, _ENCODING_SECONDS = 4e-4, 2.5e-3  # of a token, in an epoch and through BERT-base


class TaggerJobs:
    """Cells that read text alike share their taggers."""

    def __init__(
        self,
        spec: GridSpec,
        inputs: InputJobs,
        excerpts: Sequence[Excerpt],
        corpus_hash: str,
        sentences: int,
    ) -> None:
        """`sentences` are those of the whole corpus."""
        self.jobs: dict[str, TaggerJob] = {}
        self._spec, self._inputs, self._hash = spec, inputs, corpus_hash
        places = [int(own.places[0]) for own in excerpts]
        letters = np.bincount(places, [len(own.document.text) for own in excerpts], 3)
        self._train, self._dev, self._test = (letters[:3] / _LETTERS_PER_TOKEN).tolist()
        self._sentences = math.ceil(sentences * letters[0] / letters.sum()) or 1  # in train

    def added_to(self, cell: PlannedCell) -> PlannedCell:
        """A tagger gives no ids, so a cell that needs them gets no strict score."""
        if cell.kg.startswith("wikidata"):
            return cell
        encode = self._inputs.jobs[cell.recipe.features[0]]
        assert isinstance(encode, EncodeJob)
        features = unmasked(encode.features)
        trains = isinstance(features, Text) and bool(features.encoder)
        params = tagger_params(trains, self._sentences, self._spec.set)
        params |= {"epochs": self._spec.tagger_epochs or params["epochs"]}
        outline = self._outline(cell, features, params, trains)
        folds, scores = {recipe.key: recipe.fold for recipe in cell.recipes}, []
        for final in cell.finals:
            fold, whole = folds[final.recipe], final.outline()
            title = outline.title + f", fold {fold}" * bool(fold) + f", seed {final.seed}"
            own: dict[str, Any] = {"corpus_hash": self._hash, "seed": final.seed, "fold": fold}
            tagger = TaggerJob(
                **own, features=features, params=params, planned=outline._replace(title=title)
            )
            self.jobs.setdefault(tagger.key, tagger)
            each = _ENCODING_SECONDS if outline.gpu_gain == GpuGain.MUCH else _LIGHT_SECONDS
            scoring = whole._replace(
                title=f"{whole.title}, end to end",
                seconds=5 + each * (self._dev + self._test),
                cost_class=f"strict {cell.features}".strip(),
                memory=max(min(whole.memory, outline.memory), 800),
                gpu_gain=outline.gpu_gain,
            )
            keys: dict[str, Any] = {"final": final.key, "tagger": tagger.key}
            plugins = {*final.plugins, *self._inputs.jobs[cell.recipe.graph].plugins}
            scores.append(StrictJob(**keys, plugins=tuple(sorted(plugins)), planned=scoring))
        return replace(cell, strict_scores=scores)

    def _outline(
        self, cell: PlannedCell, features: Features, params: Params, trains: bool
    ) -> Outline:
        config, tokens = FinetuneConfig.of(params), self._train + self._dev + self._test
        nodes = max(self._train / self._sentences, 1)
        size: InputSize = replace(self._inputs.size(cell.features, 0), nodes=nodes, tokens=tokens)
        title = ", ".join(filter(None, [cell.features_title(), "fine-tuned" * trains, "tagger"]))
        if trains:
            predicted = round((self._dev * (config.epochs + 1) + self._test) / nodes)
            seconds = config.seconds(size, self._sentences, predicted)
            memory, gain = 300 + config.megabytes(replace(size, pairs=1)), GpuGain.MUCH
        else:
            encodes = isinstance(features, Encoding)
            seconds = _LIGHT_SECONDS * self._train * config.epochs
            seconds += _ENCODING_SECONDS * tokens * encodes
            memory = 400 + 1.5 * size.encoder_megabytes + 2e-6 * size.width * tokens
            gain = GpuGain.MUCH if encodes else GpuGain.SOME
        return Outline(title, (), 2 + seconds, title, memory, gain)
