"""A dataset's labels, and the scores of a model's predictions for them."""

import numpy as np

from recli.orchestrator.queue.runs import UNSEEN, SplitResult
from recli.shared.calibration import UNKNOWN
from recli.shared.datasets.example import SPLITS
from recli.shared.metrics import Scores, score
from recli.shared.specs.recipe import Recipe
from recli.shared.store.database import Database
from recli.shared.store.examples import LabelledPair, load_labels


class Evaluation:
    def __init__(self, database: Database, recipe: Recipe, refits: bool = False) -> None:
        """A refit trains on dev too, and with folds on every example."""
        rows = load_labels(database, recipe.dataset_hash, recipe.fold or 1)
        if refits:
            rows = [
                r._replace(split="train") if recipe.fold or r.split == "dev" else r for r in rows
            ]
        self._rows = {split: [row for row in rows if row.split == split] for split in SPLITS}
        self._recipe, self._scoring = recipe, (recipe.negative_label, recipe.metric)
        # A label that train lacks has no class, so its examples are always errors.
        self.classes = sorted({row.label for row in self._rows["train"]})

    def positions(self, split: str) -> np.ndarray:
        return np.array([row.position for row in self._rows[split]])

    def labels(self, split: str) -> list[str]:
        return [row.label for row in self._rows[split]]

    def classes_of(self, split: str) -> np.ndarray:
        number_of = {label: number for number, label in enumerate(self.classes)}
        return np.array([number_of.get(label, UNKNOWN) for label in self.labels(split)])

    def dev_score(self, predicted: np.ndarray) -> float:
        return self._scores("dev", predicted).overall[self._recipe.metric]

    def result(self, split: str, probabilities: np.ndarray) -> SplitResult:
        predicted = probabilities.argmax(1)
        predictions = [
            {
                "example_id": row.example_id,
                "gold": row.label,
                "predicted": self.classes[number],
                "confidence": confidence,
            }
            for row, number, confidence in zip(
                self._rows[split], predicted, probabilities.max(1).tolist(), strict=True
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

    def _scores(self, split: str, predicted: np.ndarray) -> Scores:
        return score(self.labels(split), [self.classes[n] for n in predicted], *self._scoring)


def _entities(row: LabelledPair) -> tuple[str, str]:
    """Without an id, an entity is known by its mention."""
    return row.subject_id or row.subject.casefold(), row.object_id or row.object.casefold()
