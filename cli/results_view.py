"""A grid's table of results."""

from typing import Any

import click

from cli.formats import print_rows
from cli.output import printable
from orchestrator.lookup import Grid
from orchestrator.published import CITATION
from orchestrator.results import read_results
from shared.metrics import METRICS
from shared.store.database import Database


def print_results(database: Database, grid: Grid, form: str = "table") -> None:
    cells = read_results(database, grid)
    if form in ("csv", "json"):
        print_rows(list(cells[0]), [list(cell.values()) for cell in cells], form)
        return
    metric = METRICS[grid.metric]
    if grid.metric == "micro_f1" and grid.negative_label:
        metric += f" without {grid.negative_label}"
    if form == "table":
        click.echo(printable(f"{grid.name}: {metric}, mean ± standard deviation over seeds\n"))
    rows = _readable(cells, "test" if form == "table" else f"test {metric}")
    print_rows(list(rows[0]), [list(row.values()) for row in rows], form)
    if form != "table":
        return
    click.echo()
    if "published" in rows[0]:
        click.echo(f"published: F1 by {CITATION}.")
    if done := [cell for cell in cells if cell["state"] == "done"]:
        best = max(done, key=lambda cell: cell["dev_mean"])
        settings = ", ".join(
            f"{key}={_word(value)}" for key, value in sorted(best["params"].items())
        )
        click.echo(printable(f"Best on dev: {best['graph']} with {best['features']}"))
        click.echo(click.wrap_text(settings, 96, "  ", "  "))


def _readable(cells: list[dict[str, Any]], test_header: str) -> list[dict[str, str]]:
    varied = sorted({key for cell in cells for key in cell["varied"]})
    rows = []
    for cell in cells:
        spread = "" if cell["test_std"] is None else f" ± {cell['test_std']:.3f}"
        row = {"graph": cell["graph"], "features": cell["features"]}
        row |= {key: _word(cell["varied"].get(key, "")) for key in varied}
        row.setdefault("layer", (cell["params"] or {}).get("layer", ""))
        row |= {
            "seeds": str(cell["seeds"]),
            "dev": _score(cell["dev_mean"]),
            test_header: _score(cell["test_mean"]) + spread,
            "test weighted F1": _score(cell["test_weighted_f1"]),
        }
        if any(other["published_f1"] for other in cells):
            row["published"] = _score(cell["published_f1"])
        if any(other["state"] != "done" for other in cells):
            row["state"] = cell["state"]
        rows.append(row)
    return rows


def _score(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _word(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).lower()
