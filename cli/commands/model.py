"""`export` and `predict`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from recli.cli.commands.options import (
    FILE,
    complete_knowledge,
    grid_argument,
    reading_of,
    reading_options,
)
from recli.cli.views import output
from recli.shared.errors import InputError

if TYPE_CHECKING:
    from recli.shared.datasets.corpus import Corpus


@click.command()
@grid_argument
@click.option(
    "--run", "run_id", type=click.IntRange(1, 2**31 - 1), help="[default: the best on dev]"
)
@click.option("--out", required=True, type=FILE, help="A new folder.")
def export(name: str | None, run_id: int | None, out: Path) -> None:
    """Write a model as a folder that `recli predict` runs anywhere, with no database."""
    from recli.orchestrator.analysis.lineage import lineage
    from recli.orchestrator.queue.lookup import find_grid
    from recli.shared.datasets.bad_rows import skipped_note
    from recli.worker.inference.export import export_model

    database = output.database()
    grid = find_grid(database, name)
    found = lineage(database, grid, run_id)
    trained, cell = export_model(found, out), found.cell.name
    output.note(f"Wrote run {found.run.id} ({cell}; {trained.test_score:.3f} on test) to {out}.")
    for line in (*trained.notes(), *skipped_note(found.grid.skipped)):
        output.note(line)


@click.command()
@click.argument("folder", metavar="MODEL_DIR", type=FILE)
@click.argument("given", metavar="FILE|-|SENTENCE")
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
    """Label a file or folder in any layout, standard input as -, or one marked sentence."""
    from recli.cli.views.predictions import print_predictions
    from recli.cli.views.progress import import_progress
    from recli.orchestrator.sources.facts import open_knowledge
    from recli.shared.site import Site

    form = form or ("text" if explain else "csv")
    if explain and form == "semeval":
        raise InputError("SemEval's format has no room for --explain. Use --format json or text.")
    examples, source = _examples(given, options), options["kg_source"]
    from recli.worker.inference.classifier import Classifier
    from recli.worker.inference.predicting import Prediction
    from recli.worker.pipeline.knowledge.new_pairs import Edits

    encoding, site = options["encoding"], Site.from_environment()
    more = source and open_knowledge(source, site, import_progress(), encoding)
    edits = Edits.of(more, options["added"], options["removed"])
    prediction = Prediction(Classifier(folder, site), examples, edits, options["any_language"])
    if parses:
        prediction.add_parses(parses, encoding)
    print_predictions(prediction.rows(explain), form)
    if options["sample"]:
        output.note("--sample is of the examples to train on. All rows were predicted.")
    for line in prediction.notes():
        output.note(line)


def _examples(given: str, options: dict[str, Any]) -> "Corpus":
    import os

    from recli.shared.datasets.corpus import Corpus
    from recli.shared.datasets.example import Example, Sentence
    from recli.shared.datasets.files import read_examples
    from recli.shared.datasets.markers import markers_in, markers_of
    from recli.shared.knowledge.names import canonical_name
    from recli.shared.text import storable

    reading = replace(reading_of(options), needs_labels=False)
    if given == "-" or os.path.exists(os.path.expanduser(given)):
        if options["ids"] or options["types"]:
            raise InputError("--ids and --types are for one marked sentence. A file has columns.")
        return read_examples(Path(given).expanduser(), reading)
    if not markers_in(given, reading.markers):
        raise InputError(
            f"{given[:200]!r} is neither a file nor a marked sentence. Check the path, or mark the "
            'entities, as in "<e1>Ada</e1> was born in <e2>London</e2>."'
        )
    (subject, object), types = (_two(flag, options[flag]) for flag in ("ids", "types"))
    marked = Sentence.from_marked(storable(given), markers_of(given, reading.markers))
    entities, corpus = (canonical_name(subject), canonical_name(object)), Corpus()
    corpus.add(Example("1", replace(marked, types=types), "", "", entities))
    return corpus


def _two(flag: str, given: str | None) -> tuple[str, str]:
    values = (given or ",").split(",")
    if len(values) != 2:
        raise InputError(f"--{flag} takes the subject's and the object's, with a comma between.")
    return values[0].strip(), values[1].strip()
