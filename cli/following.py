"""Follows a grid to its end, then prints its table."""

import signal
import sys

import click

from cli.output import for_stdout, note
from cli.progress_view import error_lines, live_progress
from cli.results_view import print_results
from orchestrator.lookup import Grid
from orchestrator.progress import read_progress
from orchestrator.studies import update_studies
from shared.errors import InputError
from shared.settings import Settings
from shared.store.database import Database


def require_cluster(settings: Settings) -> None:
    if not settings.broker_url:
        raise InputError(
            "--detach needs a cluster, because the local worker stops with this command. "
            "Set RECLI_BROKER_URL and start `recli worker`, or leave out --detach."
        )


def leave_queued(grid: Grid) -> None:
    click.echo(for_stdout(grid.name))
    note(f"Queued. Follow it with `recli status {grid.name} --watch`.")


def follow(database: Database, grid: Grid) -> None:
    progress = read_progress(database, grid.id)
    if progress.state == "running":
        from orchestrator.watching import run_grid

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
                if database.settings.broker_url
                else "Stopped. Run the same command to resume."
            )
            raise
    update_studies(database)
    print_results(database, grid)
    if progress.state != "done":
        note(f"\nThe grid {'failed' if progress.state == 'failed' else 'was cancelled'}.", "red")
        for line in error_lines(progress.errors):
            note(line)
        sys.exit(1)
