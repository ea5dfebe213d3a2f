"""How a command that runs a grid ends."""

import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from recli.cli.views import output
from recli.shared.errors import InputError
from recli.shared.site import Site

if TYPE_CHECKING:
    from recli import Grid


def run_or_queue(submit: Callable[[bool], Grid], detach: bool) -> None:
    """`submit` is told whether to wait. The table is printed even if a job has failed."""
    from recli import GridFailed
    from recli.cli.views.results import print_results

    if detach and not Site.from_environment().broker_url:
        raise InputError(
            "--detach needs a cluster, because the local worker stops with this command. "
            "Set RECLI_BROKER_URL and start `recli worker`, or leave out --detach."
        )
    # A shell starts background commands with SIGINT ignored, so that is set here too.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, signal.default_int_handler)
    try:
        grid = submit(not detach)
    except GridFailed as failure:
        print_results(failure.grid._database, failure.grid._record)
        output.note(f"\n{failure}", "red")
        sys.exit(1)
    if detach:
        click.echo(output.for_stdout(grid.name))
        output.note(f"Queued. Follow it with `recli status {grid.name} --watch`.")
    else:
        print_results(grid._database, grid._record)
