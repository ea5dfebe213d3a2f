"""`export` and `predict`."""

from pathlib import Path
from typing import Any

import click

import recli
from recli.cli.commands.options import (
    FILE,
    complete_knowledge,
    grid_argument,
    keys_of,
    reading_options,
)
from recli.cli.views import output
from recli.shared.errors import InputError


@click.command()
@grid_argument
@click.option(
    "--run", "run_id", type=click.IntRange(1, 2**31 - 1), help="[default: the best on dev]"
)
@click.option("--out", required=True, type=FILE, help="A new folder.")
@click.option("--ensemble", is_flag=True, help="Combine the runs that help each other on dev.")
@click.option("--refit", is_flag=True, help="Train again, on train and dev together.")
def export(name: str | None, run_id: int | None, out: Path, ensemble: bool, refit: bool) -> None:
    """Write a model as a folder that `recli predict` runs anywhere, with no database."""
    recli.Project().grid(name).export(out, run_id, ensemble=ensemble, refit=refit)


@click.command()
@click.argument("folder", metavar="MODEL_DIR", type=FILE)
@click.argument("given", metavar="FILE|-|SENTENCE")
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "json", "semeval", "text"], case_sensitive=False),
    help="[default: csv; text with --explain]",
)
@click.option(
    "--explain", is_flag=True, help="Rank the words, edges and facts behind each prediction."
)
@click.option(
    "--threshold", default=0.0, metavar="P", help="Give no label where the confidence is lower."
)
@click.option("--top", default=1, metavar="K", help="Give the K likeliest labels.")
@reading_options
@click.option("--ids", metavar="A,B", help="One sentence's subject and object in the graph.")
@click.option("--types", metavar="A,B", help="One sentence's entity types.")
@click.option(
    "--kg-source",
    metavar="FILE|NAME",
    shell_complete=complete_knowledge,
    help="More facts, beside the model's own.",
)
@click.option("--add-fact", "added", nargs=3, multiple=True, metavar="HEAD PROPERTY TAIL")
@click.option("--remove-fact", "removed", nargs=3, multiple=True, metavar="HEAD PROPERTY TAIL")
@click.option(
    "--parses", type=FILE, multiple=True, help="A parser's output, for an imported graph."
)
def predict(
    folder: Path,
    given: str,
    form: str | None,
    explain: bool,
    threshold: float,
    top: int,
    ids: str | None,
    types: str | None,
    parses: tuple[Path, ...],
    **options: Any,
) -> None:
    """Label a file or folder in any layout, standard input as -, or one marked sentence."""
    from recli.cli.views.predictions import print_predictions
    from recli.model import check_choices

    form = form or ("text" if explain else "csv")
    if explain and form == "semeval":
        raise InputError("SemEval's format has no room for --explain. Use --format json or text.")
    if top > 1 and form == "semeval":
        raise InputError("SemEval's format has no room for --top. Use --format csv or json.")
    check_choices(threshold, top)
    facts = options.pop("kg_source"), options.pop("added"), options.pop("removed")
    model = recli.Model(folder)
    # What `Model.predict` gathers into a DataFrame is printed here as it comes.
    prediction = model._prediction(given, ids or (), types or (), facts, parses, keys_of(options))
    top = min(top, len(model.labels))
    print_predictions(prediction.rows(explain, threshold, top), form, explain, top)
    for line in prediction.notes():
        output.note(line)
