"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli import completers
from cli.completers import name_or_file, one_of
from shared.errors import InputError

if TYPE_CHECKING:
    from shared.datasets.records import Reading

FILE = click.Path(path_type=Path)

complete_dataset = name_or_file(completers.datasets)
complete_graphs = one_of(completers.graphs, ",+")
complete_grid = one_of(completers.grids)
complete_knowledge = name_or_file(completers.knowledge_graphs)

grid_argument = click.argument(
    "name", metavar="[GRID]", required=False, shell_complete=complete_grid
)
dataset_option = click.option(
    "--dataset",
    required=True,
    metavar="NAME|PATH",
    shell_complete=complete_dataset,
    help="As for submit-grid.",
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


parser_option = click.option(
    "--parser", metavar="NAME|PATH", help="A spaCy pipeline.  [default: en_core_web_sm]"
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    markers = click.option(
        "--markers", metavar="A,B,C,D", help="What starts and ends the subject, then the object."
    )
    columns = click.option(
        "--column",
        "columns",
        metavar="OURS=YOURS",
        multiple=True,
        help="A table's name for text, label, subject or another column.",
    )
    return columns(markers(command))


def reading_of(options: dict[str, Any]) -> "Reading":
    from shared.datasets.columns import chosen_columns
    from shared.datasets.markers import chosen_markers
    from shared.datasets.records import Reading

    markers = options["markers"] and chosen_markers(options["markers"])
    return Reading(chosen_columns(pairs("--column", options["columns"])), markers)


def pairs(flag: str, given: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in given:
        key, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"{flag} takes KEY=VALUE, not {item!r}.")
        if found.setdefault(key, value) != value:
            hint = f" To compare values, use --vary {key}=A,B." if flag == "--set" else ""
            raise InputError(f"{flag} gives {key} twice.{hint}")
    return found
