"""`parses` and `train-parser`: the sources of semantic graphs."""

import sys
from pathlib import Path
from typing import Any

import click

from recli.cli.commands.options import (
    FILE,
    dataset_of,
    dataset_option,
    encoding_option,
    parser_option,
    reading_options,
)
from recli.cli.views import output
from recli.shared.errors import InputError
from recli.shared.names import own_name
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
    from recli.shared.datasets.language import check_language
    from recli.shared.downloads.parsers import resolve_parser
    from recli.shared.semantics.writers import write_sentences
    from recli.worker.inference.inspection import tokens_of

    site, pipeline = Site.from_environment(), resolve_parser(parser)
    loaded = dataset_of(dataset, options)
    if not options["any_language"]:
        check_language(loaded.examples, pipeline.language, pipeline.source, suggests_parser=True)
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
    from recli.orchestrator.sources.parses import import_parses

    name, database = own_name(name), output.database()
    loaded = dataset_of(dataset, options)
    found = import_parses(database, files, loaded, name, skip_unaligned, options["encoding"])
    parsed, edges = len(found.edges), sum(map(len, found.edges.values()))
    output.note(
        f"{name}: {parsed:,} of {output.count(parsed + len(found.unparsed), 'sentence')} of "
        f"{loaded.name} have a parse, with {output.count(edges, 'edge')}. "
        f"Use it as --graphs {name}."
    )
    if found.unparsed:
        output.note(f"The others are kept without edges, such as: {found.unparsed[0]}", "yellow")
    if found.unmatched:
        output.note(
            f"Not in the dataset: {output.count(len(found.unmatched), 'parse')}, such as "
            f"{found.unmatched[0].where}.",
            "yellow",
        )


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
def train_parser(
    name: str,
    features: str,
    epochs: int,
    seed: int,
    out: Path | None,
    detach: bool,
    encoding: str | None,
    **given: Path,
) -> None:
    """Train the built-in parser on a graph bank, for use as --graphs NAME on any dataset.

    BANK is SDP, .amconll, MRP, CoNLL-U or PropBank frames. The same command resumes the training.
    """
    from recli.cli.commands.following import follow, leave_queued, require_cluster
    from recli.orchestrator.planning.parser import copy_weights, plan_parser, submit_parser

    name, database = own_name(name), output.database()
    if detach and out:
        raise InputError("--out needs the training to end. Leave out --detach.")
    if detach:
        require_cluster(database.site)
    files = {split: path for split, path in given.items() if path}
    plan = plan_parser(database, name, files, features, epochs, seed, encoding)
    sizes = ", ".join(f"{size:,} {split}" for split, size in plan.sizes.items())
    left_out = f"; {plan.unparsed:,} more have no graph to learn from" if plan.unparsed else ""
    output.note(f"{sizes} sentences{left_out}")
    grid = submit_parser(database, plan)
    if detach:
        leave_queued(grid)
        return
    follow(database, grid)
    if out:
        copy_weights(database, plan, out)
    output.note(f"Use it as --graphs {name}.")
