"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

FILE = click.Path(path_type=Path)

dataset_option = click.option(
    "--dataset", required=True, metavar="NAME|PATH", help="As for submit-grid."
)


def format_option(*forms: str) -> Callable[..., Any]:
    choice = click.Choice(forms, case_sensitive=False)
    return click.option("--format", "form", type=choice, default="table", show_default=True)


def srl_options(command: Callable[..., Any]) -> Callable[..., Any]:
    archive = click.option(
        "--srl-archive", metavar="FILE", help="An AllenNLP model to use instead of the public one."
    )
    labeller = click.option(
        "--srl",
        type=click.Choice(["builtin", "allennlp"], case_sensitive=False),
        help="The labeller of the graph sem.  [default: builtin]",
    )
    return labeller(archive(command))
