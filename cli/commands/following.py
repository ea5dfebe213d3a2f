"""Follows a grid to its end, then prints its table."""

import signal
import sys

import click

from recli.cli.views.output import for_stdout, note
from recli.cli.views.progress import error_lines, live_progress
from recli.cli.views.results import print_results
from recli.orchestrator.queue.progress import read_progress
from recli.orchestrator.queue.studies import update_studies
from recli.shared.errors import InputError
from recli.shared.site import Site
from recli.shared.states import JobState
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord


def require_cluster(site: Site) -> None:
    if not site.broker_url:
        raise InputError(
            "--detach needs a cluster, because the local worker stops with this command. "
            "Set RECLI_BROKER_URL and start `recli worker`, or leave out --detach."
        )


def leave_queued(grid: GridRecord) -> None:
    click.echo(for_stdout(grid.name))
    note(f"Queued. Follow it with `recli status {grid.name} --watch`.")


def follow(database: Database, grid: GridRecord) -> None:
    progress = read_progress(database, grid.id)
    if progress.state == JobState.RUNNING:
        from recli.orchestrator.watching import run_grid

        note(f"Running the grid {grid.name}")
        # A shell starts background commands with SIGINT ignored, so that is set here too.
        for stop_signal in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop_signal, signal.default_int_handler)
        try:
            with live_progress() as show:
                progress = run_grid(database, grid.id, show)
        except KeyboardInterrupt:
            note(
                f"The cluster goes on. `recli cancel {grid.name}` stops it."
                if database.site.broker_url
                else "Stopped. Run the same command to resume."
            )
            raise
    update_studies(database)
    print_results(database, grid)
    if progress.state != JobState.DONE:
        note(
            f"\nThe grid {'failed' if progress.state == JobState.FAILED else 'was cancelled'}.",
            "red",
        )
        for line in error_lines(progress.errors):
            note(line)
        sys.exit(1)
