"""A grid's table of results."""

from typing import Any

import click

from cli.cell_notes import audit_notes, graph_notes
from cli.formats import print_rows
from cli.output import note, printable
from orchestrator.lookup import Grid
from orchestrator.planned import cell_name
from orchestrator.published import CITATIONS
from orchestrator.results import read_parser_scores, read_results
from shared.datasets.bad_rows import skipped_note
from shared.datasets.labels import Scoring
from shared.store.database import Database


def print_results(database: Database, grid: Grid, form: str = "table") -> None:
    cells = read_results(database, grid)
    if not cells:
        _print_parser_scores(read_parser_scores(database, grid), form)
        return
    if form in ("csv", "json"):
        print_rows(list(cells[0]), [list(cell.values()) for cell in cells], form)
        print_skipped(skipped_note(grid.skipped), form)
        return
    metric = metric_title(grid)
    if form == "table":
        click.echo(printable(f"{grid.name}: {metric}, mean ± standard deviation over seeds\n"))
    rows = _readable(cells, "test" if form == "table" else f"test {metric}")
    print_rows(list(rows[0]), [list(row.values()) for row in rows], form)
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
    if done := [cell for cell in cells if cell["state"] == "done"]:
        best = max(done, key=lambda cell: cell["dev_mean"])
        settings = ", ".join(
            f"{key}={_word(value)}" for key, value in sorted(best["params"].items())
        )
        click.echo(printable(f"Best on dev: {cell_name(best)}"))
        click.echo(click.wrap_text(settings, 96, "  ", "  "))


def print_skipped(notes: list[str], form: str) -> None:
    """Under a table, so that a copy of the table takes them along."""
    for line in notes:
        if form in ("csv", "json"):
            note(line)
        else:
            click.echo(printable(("% " if form == "latex" else "\n") + " ".join(line.split())))


def metric_title(grid: Grid) -> str:
    return Scoring(grid.metric, grid.negative_label).title


def _print_parser_scores(scores: dict[str, dict[str, float]], form: str) -> None:
    columns = ["sentences", "precision", "recall", "f1"]
    rows = [[split, *(round(own[name], 4) for name in columns)] for split, own in scores.items()]
    print_rows(["split", *columns], rows, form)


def _readable(cells: list[dict[str, Any]], test_header: str) -> list[dict[str, str]]:
    varied = sorted({key for cell in cells for key in cell["varied"]})
    usual = {"model": "gnn", "graph": None, "features": None, "kg": "none"}
    axes = [axis for axis, value in usual.items() if any(cell[axis] != value for cell in cells)]
    rows = []
    for cell in cells:
        spread = "" if cell["test_std"] is None else f" ± {cell['test_std']:.3f}"
        row = {axis: cell[axis] for axis in axes}
        row |= {key: _word(cell["varied"].get(key, "")) for key in varied}
        row.setdefault("layer", (cell["params"] or {}).get("layer", ""))
        row |= {
            "seeds": str(cell["seeds"]),
            "dev": _score(cell["dev_mean"]),
            test_header: _score(cell["test_mean"]) + spread,
            "test weighted F1": _score(cell["test_weighted_f1"]),
        }
        if "kg" in axes:
            row["test unseen"] = _score(cell["test_unseen_mean"])
        if any(other["published_f1"] for other in cells):
            row["published"] = _score(cell["published_f1"]) + "?" * cell["published_is_doubtful"]
            if second := cell["published_second_f1"]:
                row["published"] += f" ({_score(second)})"
        if any(other["state"] != "done" for other in cells):
            row["state"] = cell["state"]
        rows.append(row)
    return rows


def _score(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _word(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).lower()
