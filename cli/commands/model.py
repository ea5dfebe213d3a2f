"""`export` and `predict`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli import output
from cli.options import (
    FILE,
    complete_knowledge,
    grid_argument,
    reading_of,
    reading_options,
)
from shared.errors import InputError

if TYPE_CHECKING:
    from shared.datasets.example import Example


@click.command()
@grid_argument
@click.option(
    "--run", "run_id", type=click.IntRange(1, 2**31 - 1), help="[default: the best on dev]"
)
@click.option("--out", required=True, type=FILE, help="A new folder.")
def export(name: str | None, run_id: int | None, out: Path) -> None:
    """Write a model as a folder that `recli predict` runs anywhere, with no database."""
    from orchestrator.lineage import lineage, winning_run
    from orchestrator.lookup import find_grid
    from orchestrator.planned import cell_name
    from worker.export.folder import export_model

    database = output.database()
    grid = find_grid(database, name)
    found = lineage(database, run_id or winning_run(database, grid), grid)
    export_model(found, out)
    cell = cell_name(found.cell._mapping)
    output.note(f"Wrote run {found.run.id} ({cell}; {found.run.test_score:.3f} on test) to {out}.")


@click.command()
@click.argument("folder", metavar="MODEL_DIR", type=FILE)
@click.argument("given", metavar="FILE|SENTENCE")
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "json", "semeval", "text"], case_sensitive=False),
    help="[default: csv; text with --explain]",
)
@click.option("--explain", is_flag=True, help="Rank the edges and facts behind each prediction.")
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
    parses: tuple[Path, ...],
    **options: Any,
) -> None:
    """Label a file in any layout, with or without labels, or one marked sentence."""
    from cli.prediction_view import print_predictions
    from cli.progress_view import import_progress
    from orchestrator.knowledge import open_knowledge
    from shared.knowledge.names import canonical_name
    from shared.settings import Settings

    form = form or ("text" if explain else "csv")
    if explain and form == "semeval":
        raise InputError("SemEval's format has no room for --explain. Use --format json or text.")
    examples, source = _examples(given, options), options["kg_source"]
    from worker.export.knowledge import Edits
    from worker.export.prediction import Prediction

    added, removed = (
        [(canonical_name(h), canonical_name(p), canonical_name(t)) for h, p, t in options[key]]
        for key in ("added", "removed")
    )
    more = source and open_knowledge(source, Settings.from_environment(), import_progress())
    prediction = Prediction(folder, examples, Edits(more, added, removed), parses)
    print_predictions(prediction.rows(explain), form)
    for line in prediction.notes():
        output.note(line)


def _examples(given: str, options: dict[str, Any]) -> list["Example"]:
    import os

    from shared.datasets.example import Example, Sentence
    from shared.datasets.files import read_examples
    from shared.datasets.markers import markers_in
    from shared.knowledge.names import canonical_name

    reading = replace(reading_of(options), needs_labels=False)
    if os.path.exists(given) or not (markers := markers_in(given, reading.markers)):
        if options["ids"] or options["types"]:
            raise InputError("--ids and --types are for one marked sentence. A file has columns.")
        return read_examples(Path(given).expanduser(), reading)
    ids, types = (_two(flag, options[flag]) for flag in ("ids", "types"))
    sentence = replace(Sentence.from_marked(given, markers), types=types)
    return [Example("1", sentence, "", "", (canonical_name(ids[0]), canonical_name(ids[1])))]


def _two(flag: str, given: str | None) -> tuple[str, str]:
    values = (given or ",").split(",")
    if len(values) != 2:
        raise InputError(f"--{flag} takes the subject's and the object's, with a comma between.")
    return values[0].strip(), values[1].strip()
