"""`data check` and `data export`."""

import sys
from typing import Any

import click

from recli.cli.commands.options import (
    complete_dataset,
    format_option,
    reading_of,
    reading_options,
    scoring_options,
)
from recli.cli.views import output
from recli.shared.site import Site

_source = click.argument("source", metavar="NAME|PATH", shell_complete=complete_dataset)
_split_seed = click.option(
    "--split-seed", type=click.IntRange(min=0), default=0, help="As for submit-grid."
)


@click.group()
def data() -> None:
    """Look at a dataset."""


@data.command()
@_source
@reading_options
@_split_seed
@scoring_options
@format_option("table", "json")
def check(source: str, split_seed: int, form: str, **options: Any) -> None:
    """Count a dataset's examples, and list every bad row and oddity. It loads no model.

    The exit status is 2 if the file must be mended.
    """
    from recli.cli.views.data import print_check
    from recli.shared.datasets.dataset import scan_dataset

    site, reading = Site.from_environment(), reading_of(options)
    dataset = scan_dataset(source, split_seed, site, reading, options["sample"])
    scoring = dataset.scoring(options["metric"], options["negative_label"])
    print_check(dataset, reading, scoring, form)
    sys.exit(2 if dataset.refusal(reading) else 0)


@data.command()
@_source
@reading_options
@_split_seed
def export(source: str, split_seed: int, **options: Any) -> None:
    """Print the examples as recli understands them, as JSON lines that it can read back."""
    from recli.cli.views.data import language_notes
    from recli.shared.datasets.bad_rows import skipped_note
    from recli.shared.datasets.dataset import scan_dataset
    from recli.shared.datasets.files import usable
    from recli.shared.datasets.writing import json_line

    site, reading = Site.from_environment(), reading_of(options)
    dataset = scan_dataset(source, split_seed, site, reading, options["sample"])
    usable(dataset.corpus, reading)
    for example in dataset.in_given_order():
        sys.stdout.write(json_line(example) + "\n")
    notes = [*skipped_note(dataset.skipped), *dataset.split.notes, *dataset.problems]
    for line in (*notes, *language_notes(dataset)):
        output.note(line)
