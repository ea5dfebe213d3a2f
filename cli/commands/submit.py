"""`submit-grid`."""

from pathlib import Path
from typing import Any

import click

import recli
from recli.cli.commands.completers import one_of
from recli.cli.commands.options import (
    complete_dataset,
    complete_graphs,
    complete_knowledge,
    keys_of,
    pairs,
    parser_option,
    reading_options,
    scoring_options,
    srl_options,
)
from recli.cli.commands.running import run_or_queue
from recli.shared.names import KNOWLEDGE_FEATURES, PRESETS
from recli.shared.registry import MODELS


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
    "none and random. paper is the paper's 17.",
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
    help="gnn, pooled-gcn, finetune, and the baselines bow, words-mlp and kg-mlp.  "
    "[default: gnn, and bow unless --graphs or --preset is given]",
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
@click.option("--folds", type=int, metavar="K", help="Test every example once, in K folds.")
@click.option("--epochs", type=int, help="Short for --set epochs=N.")
@click.option(
    "--tagger-epochs",
    type=int,
    metavar="N",
    help="For an annotated corpus's tagger; 0 trains none. [by its size]",
)
@click.option("--split-seed", type=int, help="Seed of any split that the data does not give. [0]")
@click.option("--set", "fixed", metavar="KEY=VALUE", multiple=True, help="Fix a setting.")
@click.option("--vary", metavar="KEY=A,B", multiple=True, help="Make a cell for each value.")
@click.option(
    "--preset",
    metavar="|".join(PRESETS),
    shell_complete=one_of(lambda: PRESETS),
    help="best picks for your data and workers. The others are that study's settings.",
)
@srl_options
@scoring_options
@click.option("--config", type=click.Path(path_type=Path), help="A TOML file; flags override it.")
@click.option("--name", help="A name for the grid.")
@click.option("--detach", is_flag=True, help="Queue the grid on the cluster and return.")
@click.option("--dry-run", is_flag=True, help="Show cells, jobs and the time; queue nothing.")
def submit_grid(
    fixed: tuple[str, ...],
    vary: tuple[str, ...],
    config: Path | None,
    detach: bool,
    dry_run: bool,
    **options: Any,
) -> None:
    """Search each cell's settings, train the best with several seeds, and print the table.

    The same command resumes a grid that was stopped. Runs that an earlier grid has made are reused.
    """
    project, keys = recli.Project(), keys_of(options) | {"set": pairs("--set", fixed)}
    keys["vary"] = {key: values.split(",") for key, values in pairs("--vary", vary).items()}
    if dry_run:
        project.dry_run(config=config, **keys)
    else:
        run_or_queue(lambda wait: project.submit_grid(config=config, wait=wait, **keys), detach)


@click.command()
@click.argument("model", default="gnn", shell_complete=one_of(lambda: MODELS))
def settings(model: str) -> None:
    """List what --set and --vary take for a model, and what its search tries."""
    from recli.cli.views.plan import print_settings

    print_settings(MODELS[model])
