"""`grids`."""

import sys

import click

import recli
from recli.cli.commands.options import complete_grid, format_option
from recli.cli.views import output

_name = click.argument("name", metavar="GRID", shell_complete=complete_grid)


@click.group(invoke_without_command=True)
@click.pass_context
def grids(context: click.Context) -> None:
    """List, rename and delete grids."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@grids.command("list")
@format_option("table", "csv", "json")
def list_(form: str) -> None:
    """Show every grid, latest first, with the scores of its best cell on dev."""
    from recli.cli.views.results import print_grids
    from recli.orchestrator.queue.lookup import read_grids

    print_grids(read_grids(output.database()), form)


@grids.command()
@_name
@click.argument("new_name")
def rename(name: str, new_name: str) -> None:
    """Give a grid another name."""
    recli.Project().grid(name).rename(new_name)
    output.note(f"Renamed {name} to {new_name}.")


@grids.command()
@_name
@click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is asked.")
def delete(name: str, yes: bool) -> None:
    """Delete a grid for good, with the runs and files that no other grid has."""
    grid = recli.Project().grid(name)
    if sys.stdin.isatty() and not yes:
        click.confirm(output.printable(f"Delete {name} and its results?"), abort=True, err=True)
    grid.delete()
