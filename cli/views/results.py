"""A grid's table of results."""

import click

from recli.cli.views.formats import print_records, print_rows
from recli.cli.views.notes import audit_notes, graph_notes
from recli.cli.views.output import note, printable
from recli.orchestrator.analysis.published import CITATIONS
from recli.orchestrator.analysis.results import Result, read_parser_scores, read_results
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.datasets.labels import Scoring
from recli.shared.states import JobState
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord


def print_results(database: Database, grid: GridRecord, form: str = "table") -> None:
    cells = read_results(database, grid)
    if not cells:
        _print_parser_scores(read_parser_scores(database, grid), form)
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
    if "published" in rows[0]:
        doubts = " A ? marks a likely misprint." if any("?" in r["published"] for r in rows) else ""
        click.echo(f"published: {CITATIONS[grid.spec['benchmark']]}.{doubts}")
    for line in (*graph_notes(cells), *audit_notes(cells)):
        click.echo(click.wrap_text(printable(line), 96, subsequent_indent="  "))
    if done := [cell for cell in cells if cell.state == JobState.DONE]:
        best = max(done, key=lambda cell: cell.dev_mean or 0)
        settings = ", ".join(
            f"{key}={_word(value)}" for key, value in sorted((best.params or {}).items())
        )
        click.echo(printable(f"Best on dev: {best.name}"))
        click.echo(click.wrap_text(settings, 96, "  ", "  "))


def print_skipped(notes: list[str], form: str) -> None:
    """Under a table, so that a copy of the table takes them along."""
    for line in notes:
        if form in ("csv", "json"):
            note(line)
        else:
            click.echo(printable(("% " if form == "latex" else "\n") + " ".join(line.split())))


def metric_title(grid: GridRecord) -> str:
    return Scoring(grid.metric, grid.negative_label).title


def _print_parser_scores(scores: dict[str, dict[str, float]], form: str) -> None:
    columns = ["sentences", "precision", "recall", "f1"]
    rows = [[split, *(round(own[name], 4) for name in columns)] for split, own in scores.items()]
    print_rows(["split", *columns], rows, form)


def _readable(cells: list[Result], test_header: str) -> list[dict[str, str]]:
    varied = sorted({key for cell in cells for key in cell.varied})
    usual = {"model": "gnn", "graph": None, "features": None, "kg": "none"}
    axes = [
        axis for axis, value in usual.items() if any(getattr(cell, axis) != value for cell in cells)
    ]
    rows = []
    for cell in cells:
        spread = "" if cell.test_std is None else f" ± {cell.test_std:.3f}"
        row = {axis: getattr(cell, axis) for axis in axes}
        row |= {key: _word(cell.varied.get(key, "")) for key in varied}
        row.setdefault("layer", (cell.params or {}).get("layer", ""))
        row |= {
            "seeds": str(cell.seeds),
            "dev": _score(cell.dev_mean),
            test_header: _score(cell.test_mean) + spread,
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


def _score(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _word(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).lower()
