"""`fetch` and `cache`."""

from typing import Any

import click

from cli import output
from cli.options import dataset_of, parser_option, reading_options, srl_options
from shared.settings import Settings


@click.command(context_settings={"show_default": True})
@click.option("--dataset", "datasets", metavar="NAME", multiple=True, help="Such as semeval.")
@reading_options
@click.option("--features", metavar="LIST", default="bert", help="As for submit-grid.")
@click.option("--wordnet", is_flag=True, help="For --kg wordnet-nodes.")
@parser_option
@srl_options
def fetch(
    datasets: tuple[str, ...],
    features: str,
    wordnet: bool,
    parser: str | None,
    srl: str | None,
    srl_archive: str | None,
    **options: Any,
) -> None:
    """Download models and data into RECLI_CACHE, for machines with no internet.

    With --srl allennlp, it builds AllenNLP's environment, which takes 2.5 GB.
    """
    from orchestrator.prerequisites import (
        allennlp_downloads,
        fetch_ahead,
        wordnet_download,
    )
    from shared.downloads.parsers import resolve_parser

    settings = Settings.from_environment()
    names = [name.strip() for name in features.split(",") if name.strip()]
    extras = allennlp_downloads(srl_archive, settings) if srl == "allennlp" or srl_archive else []
    extras += [wordnet_download(settings)] if wordnet else []
    fetched = [dataset_of(source, options).name for source in datasets]
    fetched += fetch_ahead(names, settings, pipeline := resolve_parser(parser), extras)
    from worker.inspection import check_parser

    check_parser(pipeline, settings)
    output.note(f"Ready in {settings.cache}: {', '.join(fetched)}.")


@click.group()
def cache() -> None:
    """See and free the disk space that recli uses."""


@cache.command()
def info() -> None:
    """Show the artifacts, this machine's copies of them, and its downloads."""
    from cli.formats import print_rows
    from orchestrator.housekeeping import usage

    rows = [[u.use, u.files, f"{u.size / 1e6:,.1f}", u.place] for u in usage(output.database())]
    print_rows(["what", "files", "MB", "where"], rows)


@cache.command()
def prune() -> None:
    """Delete the artifacts that no unfinished grid and no export needs."""
    from orchestrator import housekeeping

    freed = housekeeping.prune(output.database())
    output.note(f"Deleted {output.count(freed.files, 'file')}, {freed.size / 1e6:,.1f} MB.")
