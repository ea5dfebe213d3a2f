"""The `recli` command. Commands import what they need when they run, so that it starts at once."""

import io
import os
import sys
from typing import Any

import click

from cli.commands import (
    answer,
    cache,
    completion,
    data,
    doctor,
    graph,
    grids,
    knowledge,
    model,
    parses,
    query,
    submit,
    worker,
)
from cli.output import note, start_logging
from shared.errors import RecliError
from shared.versions import CODE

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
    *(submit.submit_grid, worker.worker, doctor.doctor, cache.fetch, cache.cache),
    *(grids.status, grids.logs, grids.cancel, grids.retry),
    *(answer.compare, answer.report, answer.dashboard, model.export, model.predict),
    *(graph.graph, parses.parses, parses.train_parser, knowledge.kg, data.data),
    *(query.results, query.sql, query.score, query.db, completion.completion),
):
    recli.add_command(_command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a batch job's locale is often plain ASCII
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    recli(prog_name="recli")
