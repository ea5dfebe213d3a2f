"""Predictions for a file of examples, as a stream."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import repeat
from operator import or_
from pathlib import Path
from typing import Any

import numpy as np

from recli.shared.datasets.annotated.answers import Answers, Question
from recli.shared.datasets.annotated.corpus import AnnotatedCorpus
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.example import Example
from recli.shared.datasets.labels import spelling_of
from recli.shared.datasets.language import check_language, sample_of
from recli.shared.errors import InputError
from recli.shared.metrics import score
from recli.shared.registry import METRICS
from recli.shared.semantics.alignment import align
from recli.shared.semantics.banks import read_bank
from recli.shared.specs.jobs import shards_of
from recli.worker.inference.classifier import Ensemble
from recli.worker.inference.explanation import explain
from recli.worker.pipeline.knowledge.new_pairs import Edits
from recli.worker.pipeline.steps import Prepared

_NAMED = 10


def check_ids(model: Ensemble, examples: Corpus) -> None:
    if model.needs_ids and not any(any(e.entities) for e in examples):
        raise InputError(
            "This model needs entity ids. Add the columns subject_id and object_id, or for one "
            "sentence give --ids."
        )


class Prediction:
    def __init__(self, model: Ensemble, examples: Corpus, edits: Edits, any_language: bool) -> None:
        self._model, self._manifest, self.examples = model, model.manifest, examples
        if not (any_language or self._manifest.any_language):
            check_language(sample_of(examples), self._manifest.parser.language, "this model")
        specs = [spec for own in model.members if (spec := own.manifest.knowledge)]
        if edits and not specs:
            raise InputError("This model uses no knowledge graph. Leave out its options.")
        self._knowledge = [member.knowledge(edits) for member in model.members]
        self._semantic = model.semantic
        self._has_paths = bool(specs and specs[0].hops)
        check_ids(model, examples)
        questions = (Question(e.label, e.status, e.sentence.types) for e in examples)
        joined = set(self._manifest.joined_types or ()) if self._manifest.skips_types else None
        self._rules = Answers(questions, joined, self._manifest.negative_label)
        self._imported: dict[str, Any] = {}
        self._answers: list[str | None] = []
        self._leaks: list[bool] = []  # for each example so far, whether the vectors knew its edge
        self._threshold = 0.0
        self._unparsed, self._coverage = Counter[str](), Counter[str]()

    def add_parses(self, files: Sequence[Path], encoding: str | None) -> None:
        imported = [name for name, source in self._semantic.items() if source.method == "import"]
        if len(imported) != len(files):
            raise InputError(
                f"This model has {len(imported)} imported graph(s). Give --parses once for each, "
                f"in this order: {', '.join(imported) or 'there is none'}."
            )
        for name, file in zip(imported, files, strict=True):
            found = align(read_bank(file, name, encoding), (e.sentence for e in self.examples))
            found.refuse_misfits()
            self._imported[name] = found.edges

    def rows(self, explains: bool, threshold: float, top: int) -> Iterator[dict[str, Any]]:
        """One for each example, in order."""
        is_labelled, labels = any(e.label for e in self.examples), self._manifest.labels
        self._threshold, rules = threshold, self._rules
        for start, stop in shards_of(len(self.examples)):
            prepared = self._prepared(examples := self.examples[start:stop])
            chances = self._model.chances(prepared)
            chances[~np.array(rules.is_asked[start:stop])] = np.equal(labels, rules.negative)
            for number, (example, own) in enumerate(zip(examples, chances, strict=True)):
                best, *others = np.argsort(-own, kind="stable")[:top].tolist()
                said = (
                    labels[best] if rules.counts(start + number, labels[best]) else rules.negative
                )
                self._answers.append(label := said if own[best] >= threshold else None)
                row = {"id": example.id, "predicted": label, "confidence": float(own[best])}
                row |= {"gold": example.label or None} if is_labelled else {}
                for rank, other in enumerate(others, 2):
                    row[f"predicted_{rank}"] = labels[other]
                    row[f"confidence_{rank}"] = float(own[other])
                if explains:
                    row["explanation"] = explain(self._model, prepared, number, best)
                yield row | self._carried(start + number, row)

    def _prepared(self, examples: Sequence[Example]) -> list[Prepared]:
        prepared = self._model.prepare(examples, self._knowledge, self._imported)
        self._unparsed += reduce(or_, (own.unparsed for own in prepared))
        known = [(k, own) for k, own in zip(self._knowledge, prepared, strict=True) if k]
        if known:
            self._coverage += known[0][1].coverage
            leaks = (map(knowledge.learnt_from, own.pairs) for knowledge, own in known)
            self._leaks += map(any, zip(*leaks, strict=True))
        return prepared

    def _carried(self, number: int, row: dict[str, Any]) -> dict[str, Any]:
        """The input's other columns. One that has a name of ours gets another."""
        columns, found = self.examples.other_columns, {}
        values = json.loads(self.examples.others[number] or "{}") if columns else {}
        for column in columns:
            name = column
            while (
                name in (*row, "gold", "explanation")
                or name in found
                or (name != column and name in columns)
            ):
                name = f"input_{name}"
            found[name] = values.get(column)
        return found

    def notes(self) -> Iterator[str]:
        """What there is to say once all rows are out."""
        yield from skipped_note(self.examples.bad_rows.by_split)
        if unsure := self._answers.count(None):
            yield (
                f"{unsure:,} of the {len(self._answers):,} examples have no label, because their "
                f"confidence is below {self._threshold:g}. A score counts them as unanswered."
            )
        if any(member.reads_types for member in self._model.members) and (
            untyped := sum(not any(example.sentence.types) for example in self.examples)
        ):
            yield (
                f"The model has learnt from types, and {untyped:,} of the examples have none. "
                "It does better with subject_type and object_type, or --types."
            )
        skipped = self._rules.is_asked.count(False)
        if skipped and not isinstance(self.examples, AnnotatedCorpus):
            types = sorted({name for pair in self._manifest.joined_types or () for name in pair})
            yield (
                f"{skipped:,} of the examples are {self._rules.negative} without asking the model: "
                f"no relation joins their types in train. Its types are {', '.join(types)}."
            )
        for name, count in self._unparsed.items():
            remedy = " Give --parses." if self._semantic[name].method == "import" else ""
            yield f"{count:,} of the examples have no {name} parse, and so no such edges.{remedy}"
        if any(self._knowledge):
            seen = self._coverage
            paths = f" {seen['paths']:,} of {seen['examples']:,} examples have a path."
            yield (
                f"Entities: {seen['trained']:,} with a trained vector, {seen['inferred']:,} with "
                f"one from their neighbours, {seen['missing']:,} with the zero vector."
                + (paths if self._has_paths else "")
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
