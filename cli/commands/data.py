"""`data check`."""

import sys
from typing import Any

import click

from cli.options import (
    complete_dataset,
    format_option,
    reading_of,
    reading_options,
)
from shared.settings import Settings


@click.group()
def data() -> None:
    """Look at a dataset."""


@data.command()
@click.argument("source", metavar="NAME|PATH", shell_complete=complete_dataset)
@reading_options
@click.option("--split-seed", type=click.IntRange(min=0), default=0, help="As for submit-grid.")
@format_option("table", "json")
def check(source: str, split_seed: int, form: str, **options: Any) -> None:
    """Count a dataset's examples, and list every bad row and oddity. It loads no model.

    The exit status is 2 if submit-grid would refuse the dataset.
    """
    from cli.data_view import print_check
    from shared.datasets.dataset import scan_dataset

    dataset = scan_dataset(source, split_seed, Settings.from_environment(), reading_of(options))
    print_check(dataset, form)
    sys.exit(2 if dataset.problems else 0)
