"""`kg`."""

from pathlib import Path

import click

from cli import output
from cli.options import (
    FILE,
    grid_argument,
)
from shared.catalog import own_name


@click.group()
def kg() -> None:
    """Keep knowledge graphs, for --kg-source."""


@kg.command("import")
@click.argument("file", type=FILE)
@click.option("--name", required=True, help="What --kg-source will call it.")
def import_(file: Path, name: str) -> None:
    """Store the facts that join two entities, in a compact form.

    FILE is TSV triples, N-Triples, Turtle or Wikidata's JSON dump, plain, gzip or bzip2.
    """
    from cli.progress_view import import_progress
    from orchestrator.knowledge import import_knowledge

    name = own_name(name, taken=("demo",))
    found = import_knowledge(output.database(), file, name, import_progress()).details
    output.note(
        f"{name}: {output.count(found['facts'], 'fact')} between {found['entities']:,} entities, "
        f"with {found['properties']:,} properties. Left out: "
        f"{found['statements'] - found['facts']:,} repeats and statements that join no two "
        f"entities.\nUse it as --kg-source {name}."
    )


@kg.command("list")
def list_() -> None:
    """Show the imported graphs."""
    from cli.formats import print_rows
    from orchestrator.sources import KNOWLEDGE, read_sources

    counts = ["facts", "entities", "properties"]
    found = read_sources(output.database(), KNOWLEDGE)
    rows = [[s.name, s.description, *(s.details[count] for count in counts)] for s in found]
    print_rows(["name", "file", *counts], rows)


@kg.command()
@click.argument("name")
def remove(name: str) -> None:
    """Forget an imported graph. Results stay."""
    from orchestrator.sources import KNOWLEDGE, forget

    forget(output.database(), name, KNOWLEDGE)
    output.note(f"Removed {name}. `recli cache prune` frees its space.")


@kg.command()
@grid_argument
def audit(name: str | None) -> None:
    """Show a grid's knowledge-graph coverage for each split and label."""
    from cli.cell_notes import print_audits
    from orchestrator.lookup import find_grid
    from orchestrator.results import read_results

    database = output.database()
    print_audits(read_results(database, find_grid(database, name)))
