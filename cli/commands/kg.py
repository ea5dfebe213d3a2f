"""`kg`."""

from pathlib import Path

import click

import recli
from recli.cli.commands.options import (
    FILE,
    encoding_option,
    format_option,
    grid_argument,
)
from recli.cli.views import output


@click.group()
def kg() -> None:
    """Keep knowledge graphs, for --kg-source."""


@kg.command("import")
@click.argument("file", type=FILE)
@click.option("--name", required=True, help="What --kg-source will call it.")
@click.option("--columns", metavar="LIST", help="A table's, in order, as in head,tail,property.")
@encoding_option
def import_(file: Path, name: str, columns: str | None, encoding: str | None) -> None:
    """Store the facts that join two entities, in a compact form.

    FILE is TSV triples, N-Triples, Turtle or Wikidata's JSON dump, plain, gzip or bzip2.
    """
    found, name = (
        recli.Project().import_kg(file, name, columns=columns, encoding=encoding),
        name.lower(),
    )
    output.note(
        f"{name}: {output.count(found['facts'], 'fact')} between {found['entities']:,} entities, "
        f"with {found['properties']:,} properties. Left out: "
        f"{found['statements'] - found['facts']:,} repeats, aliases, and statements that join "
        f"no two entities.\nUse it as --kg-source {name}."
    )


@kg.command("list")
def list_() -> None:
    """Show the imported graphs."""
    from recli.cli.views.formats import print_rows
    from recli.orchestrator.sources.named import KNOWLEDGE, read_sources

    counts = ["facts", "entities", "properties"]
    found = read_sources(output.database(), KNOWLEDGE)
    rows = [[s.name, s.description, *(s.details[count] for count in counts)] for s in found]
    print_rows(["name", "file", *counts], rows)


@kg.command()
@click.argument("name")
def remove(name: str) -> None:
    """Forget an imported graph. Results stay."""
    from recli.orchestrator.sources.named import KNOWLEDGE, forget

    forget(output.database(), name, KNOWLEDGE)
    output.note(f"Removed {name}. `recli cache prune` frees its space, unless a grid has used it.")


@kg.command()
@grid_argument
@click.option("--missing", is_flag=True, help="List the entities that get the zero vector.")
@format_option("table", "csv", "json")
def audit(name: str | None, missing: bool, form: str) -> None:
    """Show a grid's knowledge-graph coverage for each split and label."""
    from recli.cli.views.formats import print_rows
    from recli.cli.views.notes import audits_in, print_audits
    from recli.orchestrator.analysis.results import read_results
    from recli.orchestrator.queue.lookup import find_grid

    database = output.database()
    grid = find_grid(database, name)
    audits = audits_in(read_results(database, grid))
    if not missing:
        print_audits(audits, form)
        return
    from recli.worker.inference.missing import Missing, missing_entities

    print_rows(Missing._fields, missing_entities(database, grid), form)
