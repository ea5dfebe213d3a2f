"""`worker`."""

import math
import re

import click

from recli.cli.views.output import start_logging
from recli.shared.errors import InputError, unknown
from recli.shared.site import Site
from recli.shared.states import Queue


def _queues(given: str) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in given.split(",")))
    for name in names:
        if name not in list(Queue):
            raise unknown("queue", name, Queue)
    return names


def _megabytes(given: str | None) -> int | None:
    if given is None:
        return None
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([mgt])i?b?", given.strip().lower())):
        raise InputError(f"--memory takes a size with its unit, as in 16G or 800M; not {given!r}.")
    return int(float(found[1]) * 1000 ** "mgt".index(found[2]))


_count = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.option("--queues", default=",".join(Queue), metavar="LIST", help="The queues to serve.")
@click.option("--gpus", metavar="0,1|none", envvar="RECLI_GPUS", help="[default: all that work]")
@click.option(
    "--memory",
    metavar="16G",
    envvar="RECLI_MEMORY",
    help="For all of its jobs.  [default: what the machine and its cgroup allow]",
)
@click.option(
    "--slots",
    type=_count,
    envvar="RECLI_SLOTS",
    help="Jobs at once, spread over the GPUs.  [default: two a GPU, else one a core]",
)
@click.option(
    "--threads",
    type=_count,
    envvar="RECLI_THREADS",
    help="For each slot.  [default: cores / slots]",
)
@click.option(
    "--exit-when-idle",
    "idle_seconds",
    type=click.FloatRange(min=0),
    is_flag=False,
    flag_value=20,
    default=math.inf,
    show_default=False,
    metavar="[SECONDS]",
    help="Exit after this long without work; 20 if no number is given.",
)
@click.option("--only-grid", type=int, hidden=True)
def worker(
    queues: str,
    gpus: str | None,
    memory: str | None,
    slots: int | None,
    threads: int | None,
    idle_seconds: float,
    only_grid: int | None,
) -> None:
    """Take jobs from a cluster's queues. SIGTERM or Ctrl-C hands the running ones back."""
    from recli.worker.hardware.cards import gpu_numbers
    from recli.worker.runtime.app import WorkerOptions, serve

    share = (gpu_numbers(gpus), _megabytes(memory), slots, threads)
    options = WorkerOptions(_queues(queues), *share, idle_seconds, only_grid)
    start_logging(timestamps=True)
    serve(Site.from_environment(), options)
