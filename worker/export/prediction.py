"""Predictions for a file of examples, as a stream."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from orchestrator.preparation import shards_of
from shared.datasets.example import Example
from shared.errors import InputError
from shared.metrics import METRICS, score
from worker.export.explanation import explain
from worker.export.inputs import Inputs
from worker.export.knowledge import Edits
from worker.export.predictor import Predictor, read_manifest


class Prediction:
    def __init__(
        self, folder: Path, examples: Sequence[Example], edits: Edits, parses: Sequence[Path]
    ) -> None:
        self._manifest, self._examples = read_manifest(folder), examples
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
        if parses:
            self._inputs.add_parses(parses, examples)
        if edits.removed and (absent := self._inputs.knowledge.absent(edits.removed)):
            fact = " ".join(absent[0])
            raise InputError(f"There is no fact {fact} to remove. Check its direction.")
        self._answers: list[str] = []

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
        pairs = [
            (e.label, a) for e, a in zip(self._examples, self._answers, strict=True) if e.label
        ]
        if pairs:
            gold, predicted = zip(*pairs, strict=True)
            scores = score(gold, predicted, self._manifest["negative_label"]).overall
            metric = self._manifest["metric"] if self._manifest["metric"] in scores else "macro_f1"
            yield f"{METRICS[metric]} on the {len(pairs):,} labelled examples: {scores[metric]:.3f}"
