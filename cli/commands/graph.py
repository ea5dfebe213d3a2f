"""`graph`."""

from pathlib import Path

import click

import recli
from recli.cli.commands.options import (
    FILE,
    complete_graphs,
    format_option,
    parser_option,
    srl_options,
)


@click.command()
@click.argument("text")
@click.option(
    "--graph",
    "name",
    default="syn",
    show_default=True,
    shell_complete=complete_graphs,
    help="A graph or a union.",
)
@click.option("--prune", type=click.IntRange(min=0), metavar="K", help="Keep K steps off the path.")
@parser_option
@srl_options
@format_option("table", "csv", "json")
@click.option("--out", type=FILE, help="Draw it, as .svg, .png or .pdf.")
def graph(
    text: str, name: str, prune: int | None, form: str, out: Path | None, **keys: str | None
) -> None:
    """Print the edges of one sentence, whose entities are marked.

    For example: recli graph "<e1>Ada</e1> was born in <e2>London</e2>." --graph syn+sem
    """
    from recli.cli.views.formats import print_rows
    from recli.project import EDGE_COLUMNS

    print_rows(EDGE_COLUMNS, recli.Project()._edges(text, name, prune, out, keys), form)
