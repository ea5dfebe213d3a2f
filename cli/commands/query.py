"""`results`, `sql`, `score` and `db`."""

import json
from pathlib import Path
from typing import Any

import click

from recli.cli.commands.options import (
    format_option,
    grid_argument,
    metric_option,
    negative_label_option,
    reading_of,
    reading_options,
)
from recli.cli.views import output
from recli.shared.site import Site


@click.command()
@grid_argument
@metric_option("Score the stored predictions by another metric than the grid's own.")
@click.option("--per-label", is_flag=True, help="Each label's test scores.")
@format_option("table", "csv", "json", "markdown", "latex", "tabular")
def results(name: str | None, metric: str | None, per_label: bool, form: str) -> None:
    """Print a grid's table. The default is the latest grid."""
    from recli.cli.views.results import print_results
    from recli.orchestrator.queue.lookup import find_grid

    database = output.database()
    print_results(database, find_grid(database, name), form, metric, per_label)


@click.command()
@click.argument("statement")
@format_option("table", "csv", "json")
def sql(statement: str, form: str) -> None:
    """Run one read-only query.

    The views are grids, results, runs, epochs, metrics, predictions, examples and jobs.
    """
    from recli.cli.views.formats import print_rows
    from recli.shared.store.query import read_only_query

    print_rows(*read_only_query(output.database(), statement), form)


@click.command()
@click.argument("key_file", type=click.Path(path_type=Path))
@click.argument("answer_file", type=click.Path(path_type=Path))
@reading_options
@negative_label_option
@format_option("table", "json")
def score(key_file: Path, answer_file: Path, form: str, **options: Any) -> None:
    """Score answers as a grid would, and as SemEval's official scorer does.

    Each file has an id, a tab and a label on each line, or is what `predict` printed. The key may
    also be a dataset. A missing answer counts as an error.
    """
    from recli.cli.views.formats import print_rows
    from recli.shared.datasets.answers import score_files
    from recli.shared.datasets.bad_rows import skipped_note
    from recli.shared.registry import METRICS

    found = score_files(key_file, answer_file, reading_of(options), options["negative_label"])
    scores, unanswered = found.scores, found.unanswered
    if strange := ", ".join(map(repr, found.strange_labels[:10])):
        output.note(f"The key has no example of {strange}, so such answers are errors.")
    for line in (*skipped_note(found.skipped), *found.scoring.notes()):
        output.note(line)
    if form == "json":
        extra: dict[str, Any] = {"unanswered": unanswered, "per_label": scores.per_label}
        extra |= {"metric": found.scoring.metric, "negative_label": found.scoring.negative_label}
        click.echo(json.dumps(scores.overall | extra, indent=2))
        return
    parts = ["precision", "recall", "f1"]
    rows = [
        [label, *(f"{values[part]:.4f}" for part in parts), values["support"]]
        for label, values in scores.per_label.items()
    ]
    print_rows(["label", *parts, "support"], rows)
    click.echo()
    for name, metric in METRICS.items():
        if name in scores.overall:
            click.echo(f"{metric.title}: {scores.overall[name]:.4f}")
    if unanswered:
        click.echo(f"Counted as errors: {output.count(unanswered, 'id')} without an answer.")


@click.group()
def db() -> None:
    """Look after the database."""


@db.command()
def upgrade() -> None:
    """Create the schema, or bring it up to this version of recli."""
    from recli.shared.store import schema
    from recli.shared.store.database import Database

    database = Database(Site.from_environment())
    was_current = schema.upgrade(database) == schema.REVISION
    output.note(
        f"{database} {'already has' if was_current else 'now has'} schema {schema.REVISION}."
    )
