"""What a knowledge graph covers of a dataset, and whether that alone gives labels away."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from recli.shared.datasets.example import SPLITS
from recli.worker.inputs.ragged import numbered
from recli.worker.pipeline.graphs.entity_nodes import Knowledge

_PRIOR_EXAMPLES = 20  # how strongly a rare pattern of coverage is pulled towards all examples
# Coverage "predicts the label" if it explains this share of the labels' entropy, beyond chance.
_LEAST_EXPLAINED, _STANDARD_ERRORS = 0.01, 3


def audit(knowledge: Knowledge, splits: Sequence[str], labels: Sequence[str]) -> dict[str, Any]:
    covered, hops, split_of = knowledge.is_covered, knowledge.hops, np.array(splits)
    names, classes = numbered(labels)

    def coverage(chosen: np.ndarray) -> dict[str, float]:
        own = covered[chosen]
        shares = {
            "subject": own[:, 0],
            "object": own[:, 1],
            "both": own.all(1),
            "path": hops[chosen] > 0,
        }
        return {"examples": len(own), **{k: round(float(v.mean()), 4) for k, v in shares.items()}}

    return {
        "coverage": {split: coverage(split_of == split) for split in SPLITS},
        "coverage_by_label": {name: coverage(classes == n) for n, name in enumerate(names)},
        "path_hops": {
            str(n or "none"): count for n, count in sorted(Counter(hops.tolist()).items())
        },
        "coverage_alone": _coverage_alone(covered @ [1, 2], classes, split_of == "train"),
    }


def _coverage_alone(
    pattern: np.ndarray, classes: np.ndarray, is_train: np.ndarray
) -> dict[str, Any]:
    """Learns the label from which entities are covered on train, and is scored on the rest."""
    counts = np.zeros((4, classes.max() + 1))
    np.add.at(counts, (pattern[is_train], classes[is_train]), 1)
    prior = (counts.sum(0) + 0.5) / (counts.sum(0) + 0.5).sum()
    given = (counts + _PRIOR_EXAMPLES * prior) / (counts.sum(1, keepdims=True) + _PRIOR_EXAMPLES)
    pattern, classes = pattern[~is_train], classes[~is_train]
    gains = np.log(given[pattern, classes] / prior[classes])
    explained = gains.mean() / -np.log(prior[classes]).mean()
    is_beyond_chance = gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    return {
        "predicts_label": bool(is_beyond_chance and explained >= _LEAST_EXPLAINED),
        "explained": round(max(float(explained), 0), 4),
        "accuracy": round(float((given.argmax(1)[pattern] == classes).mean()), 4),
        "majority_accuracy": round(float((prior.argmax() == classes).mean()), 4),
    }
