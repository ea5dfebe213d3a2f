"""`submit-grid`."""

from pathlib import Path
from typing import Any

import click

from recli.cli.commands.completers import one_of
from recli.cli.commands.options import (
    complete_dataset,
    complete_graphs,
    complete_knowledge,
    pairs,
    parser_option,
    reading_options,
    scoring_options,
    srl_options,
)
from recli.cli.views import output
from recli.shared.names import KNOWLEDGE_FEATURES, PRESETS
from recli.shared.registry import MODELS
from recli.shared.site import Site


@click.command()
@click.option(
    "--dataset",
    metavar="NAME|PATH",
    shell_complete=complete_dataset,
    help="demo, semeval, fewrel, trex, tacred, or a file or folder.",
)
@reading_options
@parser_option
@click.option(
    "--graphs",
    metavar="LIST",
    multiple=True,
    shell_complete=complete_graphs,
    help="chain, fully, syn, highsyn, sem, dm, pas, psd, unions such as syn+sem, and the controls "
    "none and random.",
)
@click.option(
    "--features",
    metavar="LIST",
    multiple=True,
    shell_complete=one_of(lambda: ("bert", "glove"), ","),
    help="bert, glove, a Hugging Face model or a folder.",
)
@click.option(
    "--models",
    metavar="LIST",
    multiple=True,
    shell_complete=one_of(lambda: MODELS, ","),
    help="gnn, pooled-gcn, words-mlp, kg-mlp.  [default: gnn]",
)
@click.option(
    "--kg",
    metavar="LIST",
    multiple=True,
    shell_complete=one_of(lambda: KNOWLEDGE_FEATURES, ","),
    help="none, wikidata-nodes, wikidata-path, wordnet-nodes.",
)
@click.option(
    "--kg-source",
    metavar="FILE|NAME",
    shell_complete=complete_knowledge,
    help="The facts for wikidata-nodes and -path.",
)
@click.option(
    "--trials", type=int, help="Trials for each cell; 0 trains the defaults. [8; demo: 4]"
)
@click.option("--seeds", type=int, help="Final runs for each cell. [3]")
@click.option("--epochs", type=int, help="Short for --set epochs=N.")
@click.option("--split-seed", type=int, help="Seed of any split that the data does not give. [0]")
@click.option("--set", "fixed", metavar="KEY=VALUE", multiple=True, help="Fix a setting.")
@click.option("--vary", metavar="KEY=A,B", multiple=True, help="Make a cell for each value.")
@click.option(
    "--preset",
    metavar="|".join(PRESETS),
    shell_complete=one_of(lambda: PRESETS),
    help="That study's settings, with no search.",
)
@srl_options
@scoring_options
@click.option("--config", type=click.Path(path_type=Path), help="A TOML file; flags override it.")
@click.option("--name", help="A name for the grid.")
@click.option("--detach", is_flag=True, help="Queue the grid on the cluster and return.")
@click.option("--dry-run", is_flag=True, help="Show cells, jobs and what is cached; queue nothing.")
def submit_grid(
    fixed: tuple[str, ...],
    vary: tuple[str, ...],
    columns: tuple[str, ...],
    config: Path | None,
    detach: bool,
    dry_run: bool,
    **options: Any,
) -> None:
    """Search each cell's settings, train the best with several seeds, and print the table.

    The same command resumes a grid that was stopped. Runs that an earlier grid has made are reused.
    """
    from recli.cli.commands.following import follow, leave_queued, require_cluster
    from recli.cli.views.plan import print_dry_run, print_summary
    from recli.cli.views.progress import import_progress
    from recli.orchestrator.planning.plan import plan_in
    from recli.orchestrator.planning.readability import check_readability
    from recli.orchestrator.planning.storing import pending_jobs
    from recli.orchestrator.planning.submission import local_downloads, submit
    from recli.shared.specs.grid import build_spec

    flags = {
        name: ",".join(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value not in (None, ()) and value is not False
    }
    if columns:
        flags["columns"] = pairs("--column", columns)
    flags["set"] = pairs("--set", fixed)
    flags["vary"] = {key: values.split(",") for key, values in pairs("--vary", vary).items()}
    spec, site = build_spec(flags, config), Site.from_environment()
    if detach:
        require_cluster(site)
    database = output.database()
    plan = plan_in(database, spec, import_progress())
    pending = pending_jobs(database, plan)
    if pending or dry_run:
        print_summary(plan, check_readability(plan, site) if pending else [])
    if dry_run:
        print_dry_run(plan, pending, local_downloads(pending, site))
        return
    grid = submit(database, plan, pending)
    if detach:
        leave_queued(grid)
    else:
        follow(database, grid)
