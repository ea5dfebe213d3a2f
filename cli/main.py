"""The `recli` command. Commands import what they need when they run, so that it starts at once."""

import io
import os
import sys
from typing import Any

import click

from recli.cli.commands import (
    answer,
    cache,
    data,
    doctor,
    extract,
    graph,
    grids,
    jobs,
    kg,
    model,
    parses,
    query,
    shell,
    submit,
    worker,
)
from recli.cli.views.output import note, start_logging
from recli.shared.errors import RecliError
from recli.shared.versions import CODE

INTERRUPTED = 130


class _Recli(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RecliError as error:
            note(f"Error: {error}", "red")
            sys.exit(error.exit_code)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


@click.group(cls=_Recli, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(CODE, prog_name="recli")
def recli() -> None:
    """Find the graph, layer and settings that work best for relation extraction on your data.

    Start with: recli submit-grid --dataset demo
    """
    start_logging(timestamps=False)


for _command in (
    *(submit.submit_grid, submit.settings, worker.worker, doctor.doctor, cache.fetch, cache.cache),
    *(jobs.status, jobs.logs, jobs.cancel, jobs.retry, grids.grids),
    *(answer.compare, answer.report, answer.dashboard, model.export, model.predict),
    *(extract.extract, extract.serve),
    *(graph.graph, parses.parses, parses.train_parser, kg.kg, data.data),
    *(query.results, query.sql, query.score, query.db, shell.completion),
):
    recli.add_command(_command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a batch job's locale is often plain ASCII
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    recli(prog_name="recli")
