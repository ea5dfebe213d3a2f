"""The printed tables of results and of grids."""

from typing import Any

import click

from recli.cli.views.captioned import results_latex
from recli.cli.views.formats import print_records, print_rows
from recli.cli.views.notes import audit_notes, graph_notes
from recli.cli.views.output import note, printable
from recli.cli.views.result_rows import (
    LABEL_HEADER,
    best_on_dev,
    fold_notes,
    label_row,
    metric_title,
    published_note,
    readable_rows,
    rescored_note,
    score_text,
    small_set_note,
    strict_notes,
    value_text,
)
from recli.orchestrator.analysis.rescoring import (
    LABEL_COLUMNS,
    LabelResult,
    results_by,
    results_per_label,
)
from recli.orchestrator.analysis.results import PARSER_COLUMNS, read_parser_scores
from recli.orchestrator.queue.lookup import GRID_COLUMNS
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord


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
    rescored = rescored_note(grid, by)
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
    rows = readable_rows(cells, "test" if form == "table" else f"test {metric}")
    print_records(rows, form)
    print_skipped(skipped_note(grid.skipped), form)
    if form != "table":
        for line in (
            *audit_notes(cells),
            *strict_notes(cells, grid),
            *fold_notes(grid),
        ):  # beside the table, not in it
            note(line)
        return
    click.echo()
    for line in (
        *published_note(cells, grid),
        *rescored,
        *graph_notes(cells),
        *audit_notes(cells),
        *strict_notes(cells, grid),
        *small_set_note(grid),
        *fold_notes(grid),
    ):
        click.echo(click.wrap_text(printable(line), 96, subsequent_indent="  "))
    if best := best_on_dev(cells):
        settings = ", ".join(
            f"{key}={value_text(value)}" for key, value in sorted((best.params or {}).items())
        )
        click.echo(printable(f"Best on dev: {best.title(cells)}"))
        click.echo(click.wrap_text(settings, 96, "  ", "  "))


def print_skipped(notes: list[str], form: str) -> None:
    """Under a table, so that a copy of the table takes them along."""
    for line in notes:
        if form in ("csv", "json"):
            note(line)
        else:
            click.echo(printable(("% " if form == "tabular" else "\n") + " ".join(line.split())))


def _print_per_label(labels: list[LabelResult], grid: GridRecord, form: str) -> None:
    if form in ("csv", "json"):
        print_rows(LABEL_COLUMNS, ([*label.row(grid).values()] for label in labels), form)
    else:
        cells = list({label.cell.id: label.cell for label in labels}.values())
        titles = {cell.id: cell.title(cells) for cell in cells}
        if form == "table":
            click.echo(printable(f"{grid.name}: on test, mean ± standard deviation over seeds\n"))
        rows = [[titles[label.cell.id], *label_row(label)] for label in labels]
        print_rows(["cell", *map(str.lower, LABEL_HEADER)], rows, form)
    print_skipped(skipped_note(grid.skipped), form)


def print_grids(grids: list[dict[str, Any]], form: str) -> None:
    if form != "table":
        print_rows(GRID_COLUMNS, ([*grid.values()] for grid in grids), form)
        return
    names = ["grid", "dataset", "state", "cells", "metric"]
    rows = [
        [
            *(grid[name] for name in names),
            score_text(grid["dev_mean"]),
            score_text(grid["test_mean"]),
            f"{grid['submitted_at']:%Y-%m-%d %H:%M}",
        ]
        for grid in grids
    ]
    print_rows([*names, "best dev", "its test", "submitted (UTC)"], rows)
