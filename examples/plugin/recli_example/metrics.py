from collections import Counter
from collections.abc import Sequence


def worst_recall(gold: Sequence[str], predicted: Sequence[str], negative: str | None) -> float:
    found = Counter(truth for truth, said in zip(gold, predicted, strict=True) if truth == said)
    recalls = [found[label] / n for label, n in Counter(gold).items() if label != negative]
    return min(recalls, default=0)
