"""`parses` and `train-parser`: the sources of semantic graphs."""

import sys
from pathlib import Path
from typing import Any

import click

import recli
from recli.cli.commands.options import (
    FILE,
    dataset_of,
    dataset_option,
    encoding_option,
    keys_of,
    parser_option,
    reading_options,
)
from recli.cli.commands.running import run_or_queue
from recli.cli.views import output
from recli.shared.semantics.writers import WRITERS
from recli.shared.site import Site

_graph = click.option(
    "--graph", "name", required=True, metavar="NAME", help="dm, pas, psd, or a name of your own."
)


@click.group()
def parses() -> None:
    """Use another parser's semantic graphs."""


@parses.command()
@dataset_option
@reading_options
@parser_option
@click.option(
    "--format",
    "form",
    type=click.Choice(WRITERS, case_sensitive=False),
    default="text",
    show_default=True,
    help="text has a sentence on each line, with spaces between its tokens.",
)
def export(dataset: str, parser: str | None, form: str, **options: Any) -> None:
    """Print each of a dataset's sentences once, as tokens for a parser to read."""
    from recli.shared.datasets.language import check_language, sample_of
    from recli.shared.downloads.parsers import resolve_parser
    from recli.shared.semantics.writers import write_sentences
    from recli.worker.inference.inspection import tokens_of

    site, pipeline = Site.from_environment(), resolve_parser(parser)
    loaded = dataset_of(dataset, options)
    if not options["any_language"]:
        check_language(
            sample_of(loaded.examples), pipeline.language, pipeline.source, suggests_parser=True
        )
    for text in write_sentences(tokens_of(loaded, pipeline, site), form):
        sys.stdout.write(output.for_stdout(text))


@parses.command("import")
@click.argument("files", nargs=-1, required=True, type=FILE)
@dataset_option
@reading_options
@_graph
@click.option("--skip-unaligned", is_flag=True, help="Go on past parses that fit no sentence.")
def import_(
    files: tuple[Path, ...], dataset: str, name: str, skip_unaligned: bool, **options: Any
) -> None:
    """Register a parser's output for a dataset: SDP, .amconll, MRP or CoNLL-U."""
    keys = keys_of(options | {"sample": None})  # every sentence needs its parse
    recli.Project().import_parses(files, dataset, name, skip_unaligned=skip_unaligned, **keys)


@parses.command("list")
def list_() -> None:
    """Show the imported parses and the trained parsers."""
    from recli.cli.views.formats import print_rows
    from recli.orchestrator.sources.named import PARSER, PARSES, read_sources

    found = read_sources(output.database(), PARSES, PARSER)
    print_rows(["graph", "source"], [[source.name, source.description] for source in found])


@parses.command()
@click.argument("name")
def remove(name: str) -> None:
    """Forget a graph's imported parses and trained parser. Results stay."""
    from recli.orchestrator.sources.named import PARSER, PARSES, forget

    forget(output.database(), name, PARSES, PARSER)
    output.note(f"Removed {name}. `recli cache prune` frees its space, unless a grid has used it.")


@click.command(context_settings={"show_default": True})
@click.argument("train", metavar="BANK", type=FILE)
@_graph
@click.option("--dev", type=FILE, help="Chooses the best epoch.  [default: a tenth of BANK]")
@click.option("--test", type=FILE, help="Is scored once, at the end.")
@encoding_option
@click.option("--features", default="bert", help="bert, a Hugging Face model or a folder.")
@click.option("--epochs", type=click.IntRange(1, 10_000), default=20)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0)
@click.option("--out", type=FILE, help="Also copy the weights to this file.")
@click.option("--detach", is_flag=True, help="Queue the jobs on the cluster and return.")
def train_parser(train: Path, name: str, detach: bool, **options: Any) -> None:
    """Train the built-in parser on a graph bank, for use as --graphs NAME on any dataset.

    BANK is SDP, .amconll, MRP, CoNLL-U or PropBank frames. The same command resumes the training.
    """
    project = recli.Project()
    run_or_queue(lambda wait: project.train_parser(train, name, wait=wait, **options), detach)
    output.note(f"Use it as --graphs {name.lower()}.")
