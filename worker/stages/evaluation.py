"""A dataset's labels, and the scores of a model's predictions for them."""

from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from recli.orchestrator.queue.runs import UNSEEN, SplitResult
from recli.shared.calibration import UNKNOWN
from recli.shared.datasets.annotated.answers import Answers, joined_types
from recli.shared.datasets.example import OUT_OF_REACH, SPLITS
from recli.shared.metrics import Scores, score
from recli.shared.specs.recipe import Recipe
from recli.shared.store.database import Database
from recli.shared.store.examples import LabelledPair, load_labels


class Evaluation:
    """A model is not asked about every row of an annotated corpus, and is scored on them all."""

    def __init__(self, database: Database, recipe: Recipe, refits: bool = False) -> None:
        """A refit trains on dev too, and with folds on every example."""
        rows = load_labels(database, recipe.dataset_hash, recipe.fold or 1)
        if refits:
            rows = [
                r._replace(split="train") if recipe.fold or r.split == "dev" else r for r in rows
            ]
        self._rows = {split: [row for row in rows if row.split == split] for split in SPLITS}
        self._recipe, self._scoring = recipe, (recipe.negative_label, recipe.metric)
        train = [row for row in self._rows["train"] if row.pair_status != OUT_OF_REACH]
        # A label that train lacks has no class, so its examples are always errors.
        self.classes = sorted({row.label for row in train})
        joined = joined_types((row.question for row in train), recipe.negative_label)
        self.joined_types = sorted(joined) if all(map(all, joined)) else None
        self._asked, self._answers = {"train": train}, {}
        for split in ("dev", "test"):
            questions, skips = (row.question for row in self._rows[split]), recipe.skips_types
            self._answers[split] = own = Answers(
                questions, joined if skips else None, self._scoring[0]
            )
            self._asked[split] = list(compress(self._rows[split], own.is_asked))

    def positions(self, split: str) -> np.ndarray:
        return np.array([row.position for row in self._asked[split]], np.int64)

    def labels(self, split: str) -> list[str]:
        """Like `positions`, of the rows that a model is asked about."""
        return [row.label for row in self._asked[split]]

    def classes_of(self, split: str) -> np.ndarray:
        number_of = {label: number for number, label in enumerate(self.classes)}
        return np.array([number_of.get(label, UNKNOWN) for label in self.labels(split)])

    def completed(self, split: str, predicted: Iterable[str]) -> tuple[list[str], list[str]]:
        """The true and the predicted labels of all rows, given those of `positions`."""
        answers = self._answered(split, ((label, 1.0) for label in predicted))
        return [row.label for row in self._rows[split]], [label for label, _ in answers]

    def dev_score(self, predicted: np.ndarray) -> float:
        return self._scores("dev", predicted).overall[self._recipe.metric]

    def result(self, split: str, probabilities: np.ndarray) -> SplitResult:
        predicted = probabilities.argmax(1)
        given = zip(
            (self.classes[n] for n in predicted), probabilities.max(1).tolist(), strict=True
        )
        predictions = [
            {
                "example_id": row.example_id,
                "gold": row.label,
                "predicted": own,
                "confidence": chance,
            }
            for row, (own, chance) in zip(
                self._rows[split], self._answered(split, given), strict=True
            )
        ]
        return SplitResult(self._scores(split, predicted), predictions)

    def unseen(self, test: SplitResult) -> dict[str, SplitResult]:
        """The test examples of which neither entity occurs in train, if there are any."""
        seen = {entity for row in self._rows["train"] for entity in _entities(row)}
        rows = zip(self._rows["test"], test.predictions, strict=True)
        chosen = [prediction for row, prediction in rows if seen.isdisjoint(_entities(row))]
        if not chosen:
            return {}
        gold, predicted = ([row[name] for row in chosen] for name in ("gold", "predicted"))
        scores = score(gold, predicted, *self._scoring)
        return {
            UNSEEN: SplitResult(Scores(scores.overall | {"examples": len(gold)}, scores.per_label))
        }

    def _answered(
        self, split: str, given: Iterator[tuple[str, float]]
    ) -> Iterator[tuple[str, float]]:
        answers = self._answers[split]
        for number, is_asked in enumerate(answers.is_asked):
            label, confidence = next(given) if is_asked else ("", 1.0)
            yield label if answers.counts(number, label) else answers.negative, confidence

    def _scores(self, split: str, predicted: np.ndarray) -> Scores:
        return score(*self.completed(split, (self.classes[n] for n in predicted)), *self._scoring)


def _entities(row: LabelledPair) -> tuple[str, str]:
    """Without an id, an entity is known by its mention."""
    return row.subject_id or row.subject.casefold(), row.object_id or row.object.casefold()
