"""`compare`."""

import click

from cli import output
from cli.options import format_option


@click.command()
@click.argument("names", metavar="[GRID]...", nargs=-1)
@click.option("--against", metavar="CELL", help="A cell's name or id.  [default: the best on dev]")
@format_option("table", "csv", "json", "markdown", "latex")
def compare(names: tuple[str, ...], against: str | None, form: str) -> None:
    """Say which cells really differ. Several grids must share their test set.

    The intervals count the noise of both the test sample and the seeds, and hold all together.
    """
    from cli.comparison_view import print_comparison
    from orchestrator import comparison
    from orchestrator.lookup import find_grid

    database = output.database()
    grids = [find_grid(database, name) for name in dict.fromkeys(names or [None])]
    print_comparison(comparison.compare(database, grids, against), grids[0], form)
