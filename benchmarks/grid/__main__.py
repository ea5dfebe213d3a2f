"""Runs a grid in RECLI_HOME, unless it has finished there, and measures it.

    ./in-venv --dev python -m benchmarks.grid --dataset semeval

Other flags go to submit-grid. Use a new RECLI_HOME, and let the grid run without a break.
"""

import subprocess
import sys

import click

from benchmarks.grid.pruning import print_pruning
from benchmarks.grid.slot_time import print_slot_time
from recli.orchestrator.queue.lookup import find_grid
from recli.shared.site import Site
from recli.shared.store.schema import open_database


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--retrain", default=6, help="The cells whose pruned trials are trained to the end.")
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
def main(retrain: int, flags: tuple[str, ...]) -> None:
    subprocess.run([sys.executable, "-m", "recli", "submit-grid", *flags], check=True)
    database = open_database(Site.from_environment())
    grid = find_grid(database, None)
    print_slot_time(database, grid)
    print_pruning(database, grid, retrain)


if __name__ == "__main__":
    main()
