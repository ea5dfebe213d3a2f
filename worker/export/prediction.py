"""Predictions for a file of examples, as a stream."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import torch

from orchestrator.preparation import shards_of
from shared.datasets.example import Example
from shared.datasets.labels import spelling_of
from shared.datasets.language import check_language
from shared.errors import InputError
from shared.metrics import METRICS, score
from worker.export.explanation import explain
from worker.export.inputs import Inputs
from worker.export.knowledge import Edits
from worker.export.manifest import read_manifest
from worker.export.predictor import Predictor

_NAMED = 10


class Prediction:
    def __init__(
        self, folder: Path, examples: Sequence[Example], edits: Edits, any_language: bool
    ) -> None:
        self._manifest, self._examples = read_manifest(folder), examples
        if not (any_language or self._manifest["any_language"]):
            check_language(examples, self._manifest["parser"]["language"], "this model")
        knowledge = self._manifest["knowledge"]
        if not knowledge and (edits.source or edits.added or edits.removed):
            raise InputError("This model uses no knowledge graph. Leave out its options.")
        if knowledge and not knowledge["wordnet"] and not any(any(e.entities) for e in examples):
            raise InputError(
                "This model needs entity ids. Add the columns subject_id and object_id, or for one "
                "sentence give --ids."
            )
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._predictor = Predictor(folder, self._manifest, device)
        self._inputs = Inputs(folder, self._manifest, edits, device)
        if edits.removed and (absent := self._inputs.knowledge.absent(edits.removed)):
            fact = " ".join(absent[0])
            raise InputError(f"There is no fact {fact} to remove. Check its direction.")
        self._answers: list[str] = []

    def add_parses(self, files: Sequence[Path], encoding: str | None) -> None:
        self._inputs.add_parses(files, self._examples, encoding)

    def rows(self, explains: bool) -> Iterator[dict[str, Any]]:
        """One for each example, in order."""
        is_labelled = any(example.label for example in self._examples)
        for start, stop in shards_of(len(self._examples)):
            prepared = self._inputs.prepare(examples := self._examples[start:stop])
            chances = self._predictor.probabilities(prepared.graphs, prepared.vectors)
            for number, (example, own) in enumerate(zip(examples, chances, strict=True)):
                self._answers.append(label := self._predictor.labels[own.argmax()])
                row = {"id": example.id, "predicted": label, "confidence": float(own.max())}
                row |= {"gold": example.label or None} if is_labelled else {}
                if explains:
                    row["explanation"] = explain(self._predictor, prepared, number, own.argmax())
                yield row

    def notes(self) -> Iterator[str]:
        """What there is to say once all rows are out."""
        for name, count in (+self._inputs.unparsed).items():
            remedy = (
                " Give --parses." if self._manifest["semantic"][name]["method"] == "import" else ""
            )
            yield f"{count:,} of the examples have no {name} parse, and so no such edges.{remedy}"
        if self._inputs.knowledge:
            seen = self._inputs.knowledge.coverage
            paths = f" {seen['paths']:,} of {seen['examples']:,} examples have a path."
            yield (
                f"Entities: {seen['trained']:,} with a trained vector, {seen['inferred']:,} with "
                f"one from their neighbours, {seen['missing']:,} with the zero vector."
                + (paths if self._manifest["knowledge"]["hops"] else "")
            )
        if any(example.label for example in self._examples):
            yield from self._score()

    def _score(self) -> Iterator[str]:
        gold, known = [example.label for example in self._examples], self._predictor.labels
        if strange := sorted({*gold} - {*known, ""}):
            spellings = {spelling_of(label): label for label in known}
            named = [
                repr(label)
                + (f" (it has {own!r})" if (own := spellings.get(spelling_of(label))) else "")
                for label in strange[:_NAMED]
            ]
            own_labels = ", ".join(map(repr, known[:_NAMED])) + ", …" * (len(known) > _NAMED)
            yield (
                f"No score is given, because the model lacks {len(strange):,} of the file's "
                f"labels: {', '.join(named)}. Rename them to its own ({own_labels}), or have "
                "`recli score` count them as errors."
            )
            return
        rows = zip(gold, self._answers, self._inputs.leaks or repeat(False), strict=False)
        labelled = [row for row in rows if row[0]]
        if leaks := sum(is_leak for *_, is_leak in labelled):
            yield (
                f"{leaks:,} of the {len(labelled):,} labelled pairs have a direct edge that the "
                "entities' vectors were trained on. No score counts them."
            )
        if fair := [row[:2] for row in labelled if not row[2]]:
            truth, predicted = zip(*fair, strict=True)
            negative, metric = self._manifest["negative_label"], self._manifest["metric"]
            scores = score(truth, predicted, negative).overall
            # Where nothing is a relation, an F1 without the negative class is 0 whatever is said.
            metric = (
                "accuracy" if {*truth} == {negative} else metric if metric in scores else "macro_f1"
            )
            which = f"{len(fair):,}{' other' * bool(leaks)} labelled examples"
            yield f"{METRICS[metric]} on the {which}: {scores[metric]:.3f}"
