"""A grid's results as text, for whichever kind of table shows them."""

from collections.abc import Sequence

from recli.cli.views.output import count
from recli.orchestrator.analysis.published import CITATIONS
from recli.orchestrator.analysis.rescoring import LabelResult
from recli.orchestrator.analysis.results import Result
from recli.shared.datasets.labels import Scoring
from recli.shared.states import JobState
from recli.shared.store.records import CellRecord, GridRecord

LABEL_HEADER = ["Label", "Examples", "Precision", "Recall", "F1"]


def metric_title(grid: GridRecord) -> str:
    return Scoring(grid.metric, grid.negative_label).title


def readable_rows(cells: list[Result], test_header: str) -> list[dict[str, str]]:
    varied = sorted({key for cell in cells for key in cell.varied})
    usual = {"model": "gnn", "graph": None, "features": None, "kg": "none"}
    axes = [
        axis for axis, value in usual.items() if any(getattr(cell, axis) != value for cell in cells)
    ]
    rows = []
    for cell in cells:
        row = {axis: getattr(cell, axis) for axis in axes}
        row |= {key: value_text(cell.varied.get(key, "")) for key in varied}
        row.setdefault("layer", (cell.params or {}).get("layer", ""))
        row |= {
            "seeds": str(cell.seeds),
            "dev": score_text(cell.dev_mean),
            test_header: score_text(cell.test_mean, cell.test_std),
            "test weighted F1": score_text(cell.test_weighted_f1),
        }
        if any(other.strict_test_mean is not None for other in cells):
            del row["test weighted F1"]  # which is mostly that of the pairs without a relation
            row["test strict"] = score_text(cell.strict_test_mean, cell.strict_test_std)
            row["test entities"] = score_text(cell.entity_test_mean)
        if "kg" in axes:
            row["test unseen"] = score_text(cell.test_unseen_mean)
        if any(other.published.f1 for other in cells):
            row["published"] = score_text(cell.published.f1) + "?" * cell.published.is_doubtful
            if second := cell.published.second_f1:
                row["published"] += f" ({score_text(second)})"
        if any(other.state != JobState.DONE for other in cells):
            row["state"] = cell.state
        rows.append(row)
    return rows


def label_row(own: LabelResult) -> list[str]:
    scores = score_text(own.precision), score_text(own.recall), score_text(own.f1, own.f1_std)
    return [own.label, f"{own.support:,}", *scores]


def best_on_dev(cells: list[Result]) -> Result | None:
    done = (cell for cell in cells if cell.state == JobState.DONE)
    return max(done, key=lambda cell: cell.dev_mean or 0, default=None)


def seeds_of(cells: Sequence[CellRecord]) -> str:
    fewest, most = min(cell.seeds for cell in cells), max(cell.seeds for cell in cells)
    return f"up to {count(most, 'seed')}" if fewest < most else count(most, "seed")


def rescored_note(grid: GridRecord, by: str | None) -> list[str]:
    is_other = by and by.lower() != grid.metric
    return [f"Settings and epochs were chosen by {metric_title(grid)}."] if is_other else []


def chosen_note(score: float) -> str:
    return f"Expect {score:.3f}: the test score of choosing a cell on dev within each fold."


def fold_notes(grid: GridRecord) -> list[str]:
    if grid.folds:
        chosen = [] if grid.chosen_test is None else [chosen_note(grid.chosen_test)]
        return [f"Each seed's score pools {grid.folds} folds.", *chosen]
    return []


def strict_notes(cells: Sequence[CellRecord], grid: GridRecord) -> list[str]:
    notes = []
    if any(cell.strict_test_mean is not None for cell in cells):
        notes.append(
            "Dev and test are on gold entities. Strict is the micro-F1 from plain text, where the "
            "tagger must also get both entities' spans and types right."
        )
    if misses := grid.spec.get("out_of_reach"):
        notes.append(f"Out of reach, and counted as misses: {count(misses, 'test relation')}.")
    return notes


def small_set_note(grid: GridRecord) -> list[str]:
    if not (size := grid.spec.get("small_test")):
        return []
    return [
        f"With only {count(size, 'test example')}, the winner may change with the split. "
        "Add --folds 5 to test every example."
    ]


def published_note(cells: list[Result], grid: GridRecord) -> list[str]:
    if not any(cell.published.f1 for cell in cells):
        return []
    doubts = " A ? marks a likely misprint." * any(cell.published.is_doubtful for cell in cells)
    return [f"Published: {CITATIONS[grid.spec['benchmark']]}.{doubts}"]


def score_text(value: float | None, spread: float | None = None) -> str:
    return " ± ".join(f"{own:.3f}" for own in (value, spread) if own is not None)


def value_text(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).lower()
