"""Options that several commands take."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from recli.cli.commands import completers
from recli.cli.commands.completers import name_or_file, one_of
from recli.cli.views.output import note
from recli.shared.errors import InputError
from recli.shared.registry import METRICS
from recli.shared.site import Site

if TYPE_CHECKING:
    from recli.shared.datasets.dataset import Dataset
    from recli.shared.datasets.records import Reading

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


def _encoding(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    from recli.shared.text import chosen_encoding

    return chosen_encoding(given) if given is not None else None


def _together(*options: Callable[..., Any]) -> Callable[..., Any]:
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


encoding_option = click.option(
    "--encoding",
    metavar="NAME",
    callback=_encoding,
    help="Of text files, such as cp1252.  [default: UTF-8, or what a byte order mark says]",
)
reading_options = _together(
    click.option(
        "--column",
        "columns",
        metavar="OURS=YOURS",
        multiple=True,
        help="A table's name, or position from 1, for text, label, subject or another column.",
    ),
    click.option(
        "--markers", metavar="A,B,C,D", help="What starts and ends the subject, then the object."
    ),
    encoding_option,
    click.option(
        "--mentions",
        type=click.Choice(["nearest"], case_sensitive=False),
        help="Of mentions that occur several times and have no offset, take the closest two.",
    ),
    click.option("--skip-bad-rows", is_flag=True, help="Go on without them, and count them."),
    click.option(
        "--window",
        type=int,
        metavar="N",
        help="In an annotated corpus, the sentences that a pair may span.  [default: 1]",
    ),
    click.option(
        "--sample", type=click.IntRange(min=1), metavar="N", help="At most N train examples."
    ),
    click.option("--any-language", is_flag=True, help="Go on with models for another language."),
)
negative_label_option = click.option(
    "--negative-label", metavar="LABEL", help="The class that micro-F1 leaves out."
)


def metric_option(help: str) -> Callable[..., Any]:
    return click.option(
        "--metric",
        metavar="NAME",
        callback=lambda _, __, name: name and METRICS.checked(name),
        shell_complete=one_of(lambda: METRICS),
        help=help,
    )


scoring_options = _together(
    metric_option("The score to tune for and report, such as macro_f1."), negative_label_option
)


def keys_of(options: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given, as the library takes them."""
    given = {name: v for name, v in options.items() if v not in (None, ()) and v is not False}
    columns = {"columns": pairs("--column", given["columns"])} if "columns" in given else {}
    return {name: ",".join(v) if isinstance(v, tuple) else v for name, v in given.items()} | columns


def reading_of(options: dict[str, Any]) -> Reading:
    from recli.shared.specs.grid import READING_KEYS, reading_spec

    reading = reading_spec(keys_of({key: options[key] for key in READING_KEYS})).reading
    return replace(reading, negative_label=options.get("negative_label"))


def dataset_of(source: str, options: dict[str, Any]) -> Dataset:
    """For a command that needs all of its sentences, and none of its splits."""
    from recli.shared.datasets.bad_rows import skipped_note
    from recli.shared.datasets.dataset import load_dataset

    dataset = load_dataset(source, 0, Site.from_environment(), reading_of(options))
    for line in skipped_note(dataset.skipped):
        note(line)
    return dataset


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
