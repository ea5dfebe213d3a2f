"""`results`, `sql`, `score` and `db`."""

import json
from pathlib import Path

import click

from cli import output
from cli.options import (
    format_option,
    grid_argument,
)
from shared.settings import Settings


@click.command()
@grid_argument
@format_option("table", "csv", "json", "markdown", "latex")
def results(name: str | None, form: str) -> None:
    """Print a grid's table. The default is the latest grid."""
    from cli.results_view import print_results
    from orchestrator.lookup import find_grid

    database = output.database()
    print_results(database, find_grid(database, name), form)


@click.command()
@click.argument("statement")
@format_option("table", "csv", "json")
def sql(statement: str, form: str) -> None:
    """Run one read-only query.

    The views are results, runs, epochs, metrics, predictions, examples and jobs.
    """
    from cli.formats import print_rows
    from shared.store.query import read_only_query

    print_rows(*read_only_query(output.database(), statement), form)


@click.command()
@click.argument("key_file", type=click.Path(path_type=Path))
@click.argument("answer_file", type=click.Path(path_type=Path))
@format_option("table", "json")
def score(key_file: Path, answer_file: Path, form: str) -> None:
    """Score answers as SemEval's official scorer does.

    Both files have an id, a tab and a label on each line. A missing answer counts as an error.
    """
    from cli.formats import print_rows
    from shared.datasets.answers import score_files
    from shared.metrics import METRICS

    scores, unanswered = score_files(key_file, answer_file)
    if form == "json":
        extra = {"unanswered": unanswered, "per_label": scores.per_label}
        click.echo(json.dumps(scores.overall | extra, indent=2))
        return
    parts = ["precision", "recall", "f1"]
    rows = [
        [label, *(f"{values[part]:.4f}" for part in parts), values["support"]]
        for label, values in scores.per_label.items()
    ]
    print_rows(["label", *parts, "support"], rows)
    click.echo()
    for name, title in METRICS.items():
        if name in scores.overall:
            click.echo(f"{title}: {scores.overall[name]:.4f}")
    if unanswered:
        click.echo(f"Counted as errors: {output.count(unanswered, 'id')} without an answer.")


@click.group()
def db() -> None:
    """Look after the database."""


@db.command()
def upgrade() -> None:
    """Create the schema, or bring it up to this version of recli."""
    from shared.store import schema
    from shared.store.database import Database

    database = Database(Settings.from_environment())
    was_current = schema.upgrade(database) == schema.REVISION
    output.note(
        f"{database} {'already has' if was_current else 'now has'} schema {schema.REVISION}."
    )
