"""Predictions for a file of examples, as a stream."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.labels import spelling_of
from recli.shared.datasets.language import check_language
from recli.shared.errors import InputError
from recli.shared.metrics import score
from recli.shared.registry import METRICS
from recli.shared.semantics.alignment import align
from recli.shared.semantics.banks import read_bank
from recli.shared.specs.jobs import shards_of
from recli.worker.inference.classifier import Classifier
from recli.worker.inference.explanation import explain
from recli.worker.pipeline.knowledge.new_pairs import Edits

_NAMED = 10


class Prediction:
    def __init__(
        self, model: Classifier, examples: Corpus, edits: Edits, any_language: bool
    ) -> None:
        self._model, self._manifest, self.examples = model, model.manifest, examples
        if not (any_language or self._manifest.any_language):
            check_language(examples, self._manifest.parser.language, "this model")
        self._knowledge, spec = model.knowledge(edits), self._manifest.knowledge
        if spec and not spec.wordnet and not any(any(e.entities) for e in examples):
            raise InputError(
                "This model needs entity ids. Add the columns subject_id and object_id, or for one "
                "sentence give --ids."
            )
        self._imported: dict[str, Any] = {}
        self._answers: list[str] = []
        self._leaks: list[bool] = []  # for each example so far, whether the vectors knew its edge
        self._unparsed, self._coverage = Counter[str](), Counter[str]()

    def add_parses(self, files: Sequence[Path], encoding: str | None) -> None:
        semantic = self._manifest.semantic
        imported = [name for name, source in semantic.items() if source.method == "import"]
        if len(imported) != len(files):
            raise InputError(
                f"This model has {len(imported)} imported graph(s). Give --parses once for each, "
                f"in this order: {', '.join(imported) or 'there is none'}."
            )
        for name, file in zip(imported, files, strict=True):
            found = align(read_bank(file, name, encoding), (e.sentence for e in self.examples))
            found.refuse_misfits()
            self._imported[name] = found.edges

    def rows(self, explains: bool) -> Iterator[dict[str, Any]]:
        """One for each example, in order."""
        is_labelled = any(example.label for example in self.examples)
        for start, stop in shards_of(len(self.examples)):
            examples, run = self.examples[start:stop], self._model.pipeline.run
            prepared = run(self._manifest, examples, self._knowledge, self._imported)
            self._unparsed += prepared.unparsed
            self._coverage += prepared.coverage
            self._leaks += (
                map(self._knowledge.learnt_from, prepared.pairs) if self._knowledge else ()
            )
            chances = self._model.probabilities(prepared.graphs, prepared.vectors)
            for number, (example, own) in enumerate(zip(examples, chances, strict=True)):
                self._answers.append(label := self._manifest.labels[own.argmax()])
                row = {"id": example.id, "predicted": label, "confidence": float(own.max())}
                row |= {"gold": example.label or None} if is_labelled else {}
                if explains:
                    row["explanation"] = explain(self._model, prepared, number, own.argmax())
                yield row

    def notes(self) -> Iterator[str]:
        """What there is to say once all rows are out."""
        yield from skipped_note(self.examples.bad_rows.by_split)
        for name, count in self._unparsed.items():
            remedy = " Give --parses." if self._manifest.semantic[name].method == "import" else ""
            yield f"{count:,} of the examples have no {name} parse, and so no such edges.{remedy}"
        if self._manifest.knowledge:
            seen = self._coverage
            paths = f" {seen['paths']:,} of {seen['examples']:,} examples have a path."
            yield (
                f"Entities: {seen['trained']:,} with a trained vector, {seen['inferred']:,} with "
                f"one from their neighbours, {seen['missing']:,} with the zero vector."
                + (paths if self._manifest.knowledge.hops else "")
            )
        if any(example.label for example in self.examples):
            yield from self._score()

    def _score(self) -> Iterator[str]:
        gold, known = [example.label for example in self.examples], self._manifest.labels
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
        rows = zip(gold, self._answers, self._leaks or repeat(False), strict=False)
        labelled = [row for row in rows if row[0]]
        if leaks := sum(is_leak for *_, is_leak in labelled):
            yield (
                f"{leaks:,} of the {len(labelled):,} labelled pairs have a direct edge that the "
                "entities' vectors were trained on. No score counts them."
            )
        if fair := [row[:2] for row in labelled if not row[2]]:
            truth, predicted = zip(*fair, strict=True)
            negative, metric = self._manifest.negative_label, self._manifest.metric
            metric = metric if metric in METRICS else "macro_f1"
            scores = score(truth, predicted, negative, metric).overall
            # Where nothing is a relation, an F1 without the negative class is 0 whatever is said.
            metric = (
                "accuracy" if {*truth} == {negative} else metric if metric in scores else "macro_f1"
            )
            which = f"{len(fair):,}{' other' * bool(leaks)} labelled examples"
            yield f"{METRICS[metric].title} on the {which}: {scores[metric]:.3f}"
