"""The report's charts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recli.cli.views.drawing import COLOURS
from recli.cli.views.result_rows import score_text
from recli.orchestrator.analysis.comparison import Compared
from recli.orchestrator.analysis.curves import Curve
from recli.orchestrator.analysis.results import Result
from recli.shared.states import RunKind, RunState

_MOST_LABELS = 25
_STATES = {RunState.PRUNED: "#BBBBBB", RunState.COMPLETE: COLOURS[0], RunKind.FINAL: COLOURS[1]}
_VERDICTS = {"worse": COLOURS[1], "better": COLOURS[2]}


def heat_map(cells: Sequence[Result]) -> Figure:
    def row_of(cell: Result) -> str:
        return replace(cell, features="").title()

    rows = list(dict.fromkeys(map(row_of, cells)))
    columns = list(dict.fromkeys(cell.features_title(cells) for cell in cells))
    values, texts = np.full((len(rows), len(columns)), np.nan), {}
    for cell in cells:
        place = rows.index(row_of(cell)), columns.index(cell.features_title(cells))
        values[place], texts[place] = cell.test_mean, score_text(cell.test_mean, cell.test_std)
        if cell.published.f1:
            texts[place] += f"  [{cell.published.f1:.3f}{'?' * cell.published.is_doubtful}]"
    axes = _axes(2.1 * len(columns), 0.32 * len(rows))
    _grid_of(axes, values, texts, rows, [name or "no features" for name in columns], 9)
    axes.xaxis.tick_top()
    return _figure(axes)


def intervals(cells: Sequence[Compared]) -> Figure:
    axes = _axes(5.5, 0.28 * len(cells) + 0.2)
    axes.axvline(0, color="#888888", linewidth=0.8)
    for place, cell in enumerate(cells):
        spread = None if cell.high is None else cell.high - cell.difference
        colour = _VERDICTS.get(cell.verdict, COLOURS[0])
        axes.errorbar(cell.difference, place, xerr=spread, fmt="o", color=colour, capsize=3)
    axes.set_yticks(range(len(cells)), [_short(cell.title, 70) for cell in cells])
    axes.set(ylim=(len(cells) - 0.5, -0.5), xlabel="test score, less the winner's")
    return _figure(axes)


def learning_curves(curves: Sequence[Curve]) -> Figure:
    axes = _axes(6, 2.8)
    for state, colour in _STATES.items():
        for number, curve in enumerate(c for c in curves if c.state == state):
            label = None if number else "final run" if state == RunKind.FINAL else f"{state} trial"
            marker = {"marker": "x", "markevery": [-1]} if state == RunState.PRUNED else {}
            axes.plot(range(1, len(curve.scores) + 1), curve.scores, color=colour, label=label)
            axes.lines[-1].set(**marker if curve.scores[1:] else {"marker": "o"})
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="epoch", ylabel="dev score")
    axes.legend(frameon=False)
    return _figure(axes)


def shares(values: Mapping[str, float]) -> Figure:
    axes = _axes(4.5, 0.28 * len(values))
    axes.barh(list(values)[::-1], list(values.values())[::-1], color=COLOURS[0])
    axes.set(xlabel="share of the importance")
    return _figure(axes)


def confusion_matrix(counts: Counter[tuple[str, str]]) -> Figure:
    """Each row is in percent of its label. Of many labels, those with most errors are shown."""
    totals: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    for (gold, predicted), count in counts.items():
        totals[gold] += count
        errors.update(dict.fromkeys((gold, predicted), count * (gold != predicted)))
    labels = sorted(label for label, _ in errors.most_common(_MOST_LABELS))
    values = np.array([[100 * counts[g, p] / max(totals[g], 1) for p in labels] for g in labels])
    texts = {place: f"{value:.0f}" for place, value in np.ndenumerate(values) if value >= 0.5}
    axes = _axes(*[max(0.27 * len(labels), 2)] * 2)
    _grid_of(axes, values, texts, labels, labels, 7)
    axes.tick_params(labelsize=8)
    axes.tick_params("x", labelrotation=90)
    axes.set(xlabel="predicted", ylabel="true label")
    return _figure(axes)


def scores_by(cells: Mapping[str, Mapping[str, float]], title: str) -> Figure:
    axes = _axes(3.8, 2.4)
    lines = [
        axes.plot(list(scores), list(scores.values()), marker="o", color=colour)[0]
        for scores, colour in zip(cells.values(), COLOURS, strict=False)
    ]
    axes.set(xlabel=title, ylabel="test score")
    names = [_short(name, 60) for name in cells]
    axes.legend(
        lines, names, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(0, -0.22)
    )
    return _figure(axes)


def _axes(width: float, height: float) -> Axes:
    """Of this size in inches. Its labels go outside, and the saved picture grows to hold them."""
    axes = Figure((width, height)).add_axes((0, 0, 1, 1))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _figure(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _grid_of(
    axes: Axes,
    values: np.ndarray,
    texts: Mapping[Any, str],
    rows: Sequence[str],
    columns: Sequence[str],
    size: int,
) -> None:
    mesh = axes.pcolormesh(values, cmap="Blues", edgecolors="white", linewidth=1)
    shade = np.asarray(mesh.norm(values))
    for (row, column), text in texts.items():
        colour = "white" if shade[row, column] > 0.55 else "black"
        axes.text(column + 0.5, row + 0.5, text, size=size, color=colour, ha="center", va="center")
    axes.set_xticks(np.arange(len(columns)) + 0.5, [_short(name, 36) for name in columns])
    axes.set_yticks(np.arange(len(rows)) + 0.5, [_short(name, 70) for name in rows])
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _short(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-most // 2 + 1 :]}"
