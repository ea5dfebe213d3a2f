"""`graph`."""

from pathlib import Path

import click

from recli.cli.commands.options import (
    FILE,
    complete_graphs,
    format_option,
    parser_option,
    srl_options,
)
from recli.cli.views import output
from recli.shared.errors import InputError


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
    text: str,
    name: str,
    prune: int | None,
    parser: str | None,
    srl: str | None,
    srl_archive: str | None,
    form: str,
    out: Path | None,
) -> None:
    """Print the edges of one sentence, whose entities are marked.

    For example: recli graph "<e1>Ada</e1> was born in <e2>London</e2>." --graph syn+sem
    """
    from recli.cli.views.formats import print_rows
    from recli.orchestrator.sources.parses import pipeline_for
    from recli.shared.datasets.example import Sentence
    from recli.shared.specs.grid import GridSpec

    sentence, database = Sentence.from_marked(text), output.database()
    if out and out.suffix.lower() not in (".svg", ".png", ".pdf"):
        raise InputError(f"--out must end in .svg, .png or .pdf, and is {out}.")
    from recli.worker.inference.inspection import graph_of

    choices = GridSpec(parser=parser, srl=srl or "builtin", srl_archive=srl_archive)
    found = graph_of(sentence, pipeline_for(database, sentence, name, prune, choices), database)
    if out:
        from recli.cli.views.drawing import draw_graph

        draw_graph(found, out)
    rows = [[g, kind, a, found.words[a], b, found.words[b]] for a, b, g, kind in found.edges]
    print_rows(["graph", "type", "source", "source_word", "target", "target_word"], rows, form)
