"""`fetch` and `cache`."""

from typing import Any

import click

from recli.cli.commands.options import dataset_of, parser_option, reading_options, srl_options
from recli.cli.views import output
from recli.shared.site import Site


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
    from recli.orchestrator.planning.downloads import (
        allennlp_downloads,
        fetch_ahead,
        wordnet_download,
    )
    from recli.shared.downloads.parsers import resolve_parser

    site = Site.from_environment()
    names = [name.strip() for name in features.split(",") if name.strip()]
    extras = allennlp_downloads(srl_archive, site) if srl == "allennlp" or srl_archive else []
    extras += [wordnet_download(site)] if wordnet else []
    fetched = [dataset_of(source, options).name for source in datasets]
    fetched += fetch_ahead(names, site, pipeline := resolve_parser(parser), extras)
    from recli.worker.inference.inspection import check_parser

    check_parser(pipeline, site)
    output.note(f"Ready in {site.cache}: {', '.join(fetched)}.")


@click.group()
def cache() -> None:
    """See and free the disk space that recli uses."""


@cache.command()
def info() -> None:
    """Show the artifacts, this machine's copies of them, and its downloads."""
    from recli.cli.views.formats import print_rows
    from recli.orchestrator.disk import usage

    rows = [[u.use, u.files, f"{u.size / 1e6:,.1f}", u.place] for u in usage(output.database())]
    print_rows(["what", "files", "MB", "where"], rows)


@cache.command()
def prune() -> None:
    """Delete the artifacts that no unfinished grid and no export needs."""
    from recli.orchestrator import disk

    freed = disk.evict(output.database())
    output.note(f"Deleted {output.count(freed.files, 'file')}, {freed.size / 1e6:,.1f} MB.")
