"""How often `compare` errs, on simulated grids of SemEval's size.

    ./in-venv --dev python -m benchmarks.comparison

Sentences differ in difficulty, and a third of the rows share their sentence with another. Each
cell has strengths of its own, and each seed moves its cell's score by a deviation of 0.005.
"""

import click
import numpy as np
from scipy.special import ndtri

from recli.cli.views.formats import print_rows
from recli.orchestrator.analysis.intervals import Scored, margin
from recli.orchestrator.analysis.resampling import Resampler
from recli.shared.metrics import score

_TEST, _DEV, _SEEDS, _SEED_DEVIATION = 2717, 1600, 3, 0.005
_LABELS = np.array(["Other"] + [f"R{n}({o})" for n in range(9) for o in ("e1,e2", "e2,e1")])
_ACCURACY = 0.84
# Shares of the variance: the sentence's, the cell's on that sentence, and the seed's on a row.
_SHARES = np.array([0.85, 0.10, 0.05])


class _Split:
    def __init__(self, size: int, random: np.random.Generator) -> None:
        self._random, self.sentences = random, np.arange(size) * 5 // 6
        self._classes = random.choice(len(_LABELS), size, p=[0.1] + [0.05] * 18)[self.sentences]
        self.gold = _LABELS[self._classes].tolist()
        self._wrong = (self._classes + random.integers(1, len(_LABELS), size)) % len(_LABELS)
        self._difficulty = self._by_sentence()

    def cell(self, accuracies: np.ndarray) -> list[list[str]]:
        """Each seed's predictions."""
        own, runs = self._by_sentence(), []
        for accuracy in accuracies:
            parts = [self._difficulty, own, self._random.normal(size=len(own))]
            is_right = np.sqrt(_SHARES) @ parts < ndtri(accuracy)
            runs.append(_LABELS[np.where(is_right, self._classes, self._wrong)].tolist())
        return runs

    def scores(self, runs: list[list[str]]) -> np.ndarray:
        return np.array([score(self.gold, run, "Other").overall["official_f1"] for run in runs])

    def _by_sentence(self) -> np.ndarray:
        return self._random.normal(size=len(self.sentences))[self.sentences]


def share_with_a_claim(cells: int, gap: float, grids: int) -> float:
    """Of any difference; or, if the last cell is truly lower by `gap`, of that one."""
    random, claims = np.random.default_rng(0), 0
    for _ in range(grids):
        test, dev = _Split(_TEST, random), _Split(_DEV, random)
        resampler = Resampler(test.sentences.tolist(), test.gold, "official_f1", "Other")
        scored, dev_scores = [], []
        for cell in range(cells):
            accuracies = random.normal(
                _ACCURACY - gap * (cell == cells - 1), _SEED_DEVIATION, _SEEDS
            )
            runs = test.cell(accuracies)
            scored.append(Scored(test.scores(runs), np.mean([*map(resampler.scores, runs)], 0)))
            dev_scores.append(dev.scores(dev.cell(accuracies)).mean())
        winner = scored[np.argmax(dev_scores)]
        claims += any(
            abs(other.seeds.mean() - winner.seeds.mean()) > (margin(other, winner, cells - 1) or 0)
            for other in (scored if not gap or winner is scored[-1] else scored[-1:])
        )
    return claims / grids


@click.command()
@click.option("--grids", default=200)
def main(grids: int) -> None:
    rows = [
        [cells, *(f"{share_with_a_claim(cells, gap, grids):.1%}" for gap in (0, 0.04))]
        for cells in (2, 10)
    ]
    print_rows(["cells", "a claim among equals", "a gap of 0.04 found"], rows)


if __name__ == "__main__":
    main()
