"""A grid's table of results."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import click

from recli.cli.views.formats import print_records, print_rows
from recli.cli.views.latex import Best, floats, tabular, with_needs
from recli.cli.views.notebook import table_html
from recli.cli.views.notes import audit_notes, graph_notes
from recli.cli.views.output import count, note, printable
from recli.orchestrator.analysis.published import CITATIONS
from recli.orchestrator.analysis.rescoring import (
    LABEL_COLUMNS,
    LabelResult,
    results_by,
    results_per_label,
)
from recli.orchestrator.analysis.results import (
    PARSER_COLUMNS,
    Result,
    read_parser_scores,
    read_results,
)
from recli.orchestrator.queue.lookup import GRID_COLUMNS
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.datasets.labels import Scoring
from recli.shared.states import JobState
from recli.shared.store.database import Database
from recli.shared.store.records import CellRecord, GridRecord

_LABEL_COLUMNS = ["Label", "Examples", "Precision", "Recall", "F1"]
_HELD_TABLES = 12


def print_results(
    database: Database,
    grid: GridRecord,
    form: str = "table",
    by: str | None = None,
    per_label: bool = False,
) -> None:
    """`by` is another metric than the grid's own."""
    if form in ("latex", "tabular"):
        click.echo(results_latex(database, grid, by, per_label, is_bare=form == "tabular"))
        return
    rescored = _rescored_note(grid, by)
    grid, cells = results_by(database, grid, by)
    if not cells:
        print_rows(
            PARSER_COLUMNS, ([*row.values()] for row in read_parser_scores(database, grid)), form
        )
        return
    if per_label:
        _print_per_label(results_per_label(database, grid), grid, form)
        return
    if form in ("csv", "json"):
        print_records([cell.row(grid) for cell in cells], form)
        print_skipped(skipped_note(grid.skipped), form)
        return
    metric = metric_title(grid)
    if form == "table":
        click.echo(printable(f"{grid.name}: {metric}, mean ± standard deviation over seeds\n"))
    rows = _readable(cells, "test" if form == "table" else f"test {metric}")
    print_records(rows, form)
    print_skipped(skipped_note(grid.skipped), form)
    if form != "table":
        for line in audit_notes(cells):  # beside the table, not in it
            note(line)
        return
    click.echo()
    for line in (
        *_published_note(cells, grid),
        *rescored,
        *graph_notes(cells),
        *audit_notes(cells),
    ):
        click.echo(click.wrap_text(printable(line), 96, subsequent_indent="  "))
    if best := _best(cells):
        settings = ", ".join(
            f"{key}={_word(value)}" for key, value in sorted((best.params or {}).items())
        )
        click.echo(printable(f"Best on dev: {best.title(cells)}"))
        click.echo(click.wrap_text(settings, 96, "  ", "  "))


def results_latex(
    database: Database, grid: GridRecord, by: str | None, per_label: bool, is_bare: bool = False
) -> str:
    notes = [*_rescored_note(grid, by), *skipped_note(grid.skipped)]
    (grid, cells), tables = results_by(database, grid, by), list[tuple[Any, Any, str, str]]()
    if not cells:
        scores = [[*map(str, row.values())] for row in read_parser_scores(database, grid)]
        tables.append((PARSER_COLUMNS, scores, "Labelled edges of the trained parser.", grid.name))
    elif per_label:
        for cell, labels in groupby(results_per_label(database, grid), lambda own: own.cell):
            about = f"Test scores for each label of {grid.dataset}, with {cell.title(cells)}"
            caption = f"{about}: the mean ± the standard deviation over {_seeds([cell])}."
            rows = [_label_row(label) for label in labels]
            tables.append((_LABEL_COLUMNS, rows, caption, f"{grid.name}-{cell.id}"))
    else:
        titled = _titled(cells)
        about = f"{metric_title(grid)} on {grid.dataset}: the mean over {_seeds(cells)}"
        about += " ± the standard deviation" * any(c.test_std is not None for c in cells)
        caption = f"{about}. The best on dev is in bold."
        notes += _published_note(cells, grid) + _unseen_note(titled)
        tables.append(([*titled[0]], [[*row.values()] for row in titled], caption, grid.name))
    if is_bare:
        comments = [f"% {' '.join(line.split())}" for line in skipped_note(grid.skipped)]
        return "\n".join([*(tabular(columns, rows) for columns, rows, *_ in tables), *comments])
    whole = (
        floats(columns, rows, " ".join([caption[0].upper() + caption[1:], *notes]), label)
        for columns, rows, caption, label in tables
    )
    # LaTeX holds only so many tables that it has not yet placed.
    return with_needs(
        ("\n\\clearpage\n" if len(tables) > _HELD_TABLES else "\n").join(whole) or "%"
    )


def results_html(database: Database, grid: GridRecord, progress: str) -> str:
    if not (cells := read_results(database, grid)):
        return table_html(read_parser_scores(database, grid), f"{grid.name}: {progress}", ())
    titled = _titled(cells)
    about = f"{metric_title(grid)}, mean ± standard deviation over {_seeds(cells)}"
    warnings = [line for line in audit_notes(cells) if line.startswith("Warning")]
    notes = [*skipped_note(grid.skipped), *_published_note(cells, grid), *_unseen_note(titled)]
    below = ["The best on dev is in bold.", *notes, *warnings]
    return table_html(titled, f"{grid.name} ({progress}): {about}", below)


def print_skipped(notes: list[str], form: str) -> None:
    """Under a table, so that a copy of the table takes them along."""
    for line in notes:
        if form in ("csv", "json"):
            note(line)
        else:
            click.echo(printable(("% " if form == "tabular" else "\n") + " ".join(line.split())))


def metric_title(grid: GridRecord) -> str:
    return Scoring(grid.metric, grid.negative_label).title


def _print_per_label(labels: list[LabelResult], grid: GridRecord, form: str) -> None:
    if form in ("csv", "json"):
        print_rows(LABEL_COLUMNS, ([*label.row(grid).values()] for label in labels), form)
    else:
        cells = list({label.cell.id: label.cell for label in labels}.values())
        titles = {cell.id: cell.title(cells) for cell in cells}
        if form == "table":
            click.echo(printable(f"{grid.name}: on test, mean ± standard deviation over seeds\n"))
        rows = [[titles[label.cell.id], *_label_row(label)] for label in labels]
        print_rows(["cell", *map(str.lower, _LABEL_COLUMNS)], rows, form)
    print_skipped(skipped_note(grid.skipped), form)


def _label_row(own: LabelResult) -> list[str]:
    scores = _score(own.precision), _score(own.recall), _score(own.f1, own.f1_std)
    return [own.label, f"{own.support:,}", *scores]


def _best(cells: list[Result]) -> Result | None:
    done = (cell for cell in cells if cell.state == JobState.DONE)
    return max(done, key=lambda cell: cell.dev_mean or 0, default=None)


def _seeds(cells: Sequence[CellRecord]) -> str:
    fewest, most = min(cell.seeds for cell in cells), max(cell.seeds for cell in cells)
    return f"up to {count(most, 'seed')}" if fewest < most else count(most, "seed")


def _rescored_note(grid: GridRecord, by: str | None) -> list[str]:
    is_other = by and by.lower() != grid.metric
    return [f"Settings and epochs were chosen by {metric_title(grid)}."] if is_other else []


def _published_note(cells: list[Result], grid: GridRecord) -> list[str]:
    if not any(cell.published.f1 for cell in cells):
        return []
    doubts = " A ? marks a likely misprint." * any(cell.published.is_doubtful for cell in cells)
    return [f"Published: {CITATIONS[grid.spec['benchmark']]}.{doubts}"]


def _unseen_note(titled: list[dict[str, str]]) -> list[str]:
    return ["Unseen: the test examples whose entities train lacks."] * ("Unseen" in titled[0])


def _titled(cells: list[Result]) -> list[dict[str, str]]:
    """Only the columns that a paper would show."""
    names = {"dev": "Dev", "test": "Test", "test unseen": "Unseen", "published": "Published"}
    best, rows = _best(cells), []
    for cell, whole in zip(cells, _readable(cells, "test"), strict=True):
        row = {"Model": cell.title(cells)}
        row |= {
            title: whole[name]
            for name, title in (names | {"state": "State"}).items()
            if name in whole
        }
        rows.append(row | {name: Best(row[name]) for name in ("Dev", "Test") if cell is best})
    return rows


def _readable(cells: list[Result], test_header: str) -> list[dict[str, str]]:
    varied = sorted({key for cell in cells for key in cell.varied})
    usual = {"model": "gnn", "graph": None, "features": None, "kg": "none"}
    axes = [
        axis for axis, value in usual.items() if any(getattr(cell, axis) != value for cell in cells)
    ]
    rows = []
    for cell in cells:
        row = {axis: getattr(cell, axis) for axis in axes}
        row |= {key: _word(cell.varied.get(key, "")) for key in varied}
        row.setdefault("layer", (cell.params or {}).get("layer", ""))
        row |= {
            "seeds": str(cell.seeds),
            "dev": _score(cell.dev_mean),
            test_header: _score(cell.test_mean, cell.test_std),
            "test weighted F1": _score(cell.test_weighted_f1),
        }
        if "kg" in axes:
            row["test unseen"] = _score(cell.test_unseen_mean)
        if any(other.published.f1 for other in cells):
            row["published"] = _score(cell.published.f1) + "?" * cell.published.is_doubtful
            if second := cell.published.second_f1:
                row["published"] += f" ({_score(second)})"
        if any(other.state != JobState.DONE for other in cells):
            row["state"] = cell.state
        rows.append(row)
    return rows


def _score(value: float | None, spread: float | None = None) -> str:
    return " ± ".join(f"{own:.3f}" for own in (value, spread) if own is not None)


def _word(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).lower()


def print_grids(grids: list[dict[str, Any]], form: str) -> None:
    if form != "table":
        print_rows(GRID_COLUMNS, ([*grid.values()] for grid in grids), form)
        return
    names = ["grid", "dataset", "state", "cells", "metric"]
    rows = [
        [
            *(grid[name] for name in names),
            _score(grid["dev_mean"]),
            _score(grid["test_mean"]),
            f"{grid['submitted_at']:%Y-%m-%d %H:%M}",
        ]
        for grid in grids
    ]
    print_rows([*names, "best dev", "its test", "submitted (UTC)"], rows)
