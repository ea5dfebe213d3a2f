"""Precision, recall and F1, averaged in the ways that the field reports them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from recli.shared.errors import RecliError
from recli.shared.registry import METRICS


@dataclass(frozen=True)
class Metric:
    """A score that a grid can be judged by. Higher is better.

    `compute` is given the true labels, the predicted ones and the negative label, if there is one.
    It must not depend on the order of the examples. `score` computes recli's own all at once.
    """

    title: str  # as tables show it
    compute: Callable[[Sequence[str], Sequence[Any], str | None], float] | None = None


OFFICIAL_F1, ACCURACY = Metric("SemEval's official macro-F1"), Metric("accuracy")
MACRO_F1, MICRO_F1, WEIGHTED_F1 = Metric("macro-F1"), Metric("micro-F1"), Metric("weighted F1")

_DIRECTION = re.compile(r"\((e1,e2|e2,e1)\)$")
PARTS = ("precision", "recall", "f1")


@dataclass(frozen=True)
class Scores:
    overall: dict[str, float]
    per_label: dict[str, dict[str, float]]


def is_semeval_scheme(labels: Iterable[str]) -> bool:
    """Whether every label is `Other` or a relation with a direction, as `Cause-Effect(e1,e2)`."""
    return all(label == "Other" or _DIRECTION.search(label) for label in labels)


def without_direction(label: str) -> str:
    return _DIRECTION.sub("", label)


def title_of(metric: str) -> str:
    """A grid's results can be read without its plug-in."""
    return METRICS[metric].title if metric in METRICS else metric


def score(
    gold: Sequence[str],
    predicted: Sequence[str | None],
    negative: str | None,
    metric: str = "accuracy",
) -> Scores:
    """Score predictions, where `None` is a missing answer. `metric` may add a plug-in's score.

    Macro and weighted scores average over the labels in `gold`, the negative class included.
    Micro scores leave the negative class out, as TACRED's scorer does.
    """
    actual = Counter(gold)
    answered = Counter(label for label in predicted if label is not None)
    correct = Counter(truth for truth, label in zip(gold, predicted, strict=True) if truth == label)
    per_label = {
        label: {**_prf(correct[label], answered[label], actual[label]), "support": actual[label]}
        for label in sorted(actual | answered)
    }
    micro = _prf(*(n.total() - n[negative or ""] for n in (correct, answered, actual)))
    labels = sorted(actual)
    overall = {"accuracy": correct.total() / len(gold)}
    for part in PARTS:
        values = [per_label[label][part] for label in labels]
        overall[f"macro_{part}"] = fmean(values)
        overall[f"weighted_{part}"] = fmean(values, [actual[label] for label in labels])
        overall[f"micro_{part}"] = micro[part]
    if is_semeval_scheme(actual):
        overall |= _official(correct, answered, actual)
    if compute := METRICS[metric].compute:
        overall[metric] = float(compute(gold, predicted, negative))
        if not math.isfinite(overall[metric]):
            raise RecliError(f"The metric {metric} gave {overall[metric]}. It must give a number.")
    return Scores(overall, per_label)


def _official(*counts: Counter[str]) -> dict[str, float]:
    """Macro scores over the gold relations but `Other`; a wrong direction is an error."""
    correct, answered, actual = map(_by_relation, counts)
    rows = [
        _prf(correct[relation], answered[relation], actual[relation])
        for relation in sorted(actual.keys() - {"Other"})
    ]
    return {f"official_{part}": fmean([row[part] for row in rows] or [0]) for part in PARTS}


def _by_relation(counts: Counter[str]) -> Counter[str]:
    merged: Counter[str] = Counter()
    for label, count in counts.items():
        merged[without_direction(label)] += count
    return merged


def _prf(correct: int, answered: int, actual: int) -> dict[str, float]:
    if not correct:
        return dict.fromkeys(PARTS, 0.0)
    return {
        "precision": correct / answered,
        "recall": correct / actual,
        "f1": 2 * correct / (answered + actual),
    }
