"""`compare`, `report` and `dashboard`."""

from pathlib import Path

import click

import recli
from recli.cli.commands.options import (
    FILE,
    complete_grid,
    format_option,
    grid_argument,
)
from recli.cli.views import output


@click.command()
@click.argument("names", metavar="[GRID]...", nargs=-1, shell_complete=complete_grid)
@click.option(
    "--against",
    metavar="CELL",
    help="A cell's id, or words of its name.  [default: the best on dev]",
)
@format_option("table", "csv", "json", "markdown", "latex", "tabular")
def compare(names: tuple[str, ...], against: str | None, form: str) -> None:
    """Say which cells really differ. Several grids must share their test set.

    The intervals count the noise of both the test sample and the seeds, and hold all together.
    """
    from recli.cli.views.comparison import print_comparison
    from recli.orchestrator.analysis import comparison
    from recli.orchestrator.queue.lookup import find_grid

    database = output.database()
    grids = [find_grid(database, name) for name in dict.fromkeys(names or [None])]
    print_comparison(comparison.compare(database, grids, against), grids[0], form)


@click.command()
@grid_argument
@click.option("--out", type=FILE, default="report.html", show_default=True)
def report(name: str | None, out: Path) -> None:
    """Write one HTML file with the conclusion, charts and the worst errors. It works offline."""
    recli.Project().grid(name).report(out)


@click.command()
@click.option("--port", type=click.IntRange(0, 65_535), default=8080, show_default=True)
def dashboard(port: int) -> None:
    """Show the searches in optuna-dashboard, read-only and on loopback, until Ctrl-C."""
    from recli.orchestrator.analysis.dashboard import HOST, dashboard_server

    with dashboard_server(output.database(), port) as server:
        click.echo(f"http://{HOST}:{server.server_port}/")
        server.serve_forever()
