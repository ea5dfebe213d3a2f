"""`status`, `logs`, `cancel` and `retry`."""

import sys

import click

import recli
from recli.cli.commands.options import (
    complete_grid,
    grid_argument,
)
from recli.cli.commands.running import run_or_queue
from recli.cli.views import output
from recli.shared.states import JobState


@click.command()
@grid_argument
@click.option("--watch", "keep_watching", is_flag=True, help="Show progress until the grid ends.")
def status(name: str | None, keep_watching: bool) -> None:
    """Show a grid's jobs, workers and errors. The default is the latest grid."""
    from recli.cli.views.progress import live_progress, print_status
    from recli.orchestrator.queue.lookup import find_grid
    from recli.orchestrator.queue.progress import read_progress

    database = output.database()
    grid = find_grid(database, name)
    if keep_watching:
        from recli.orchestrator.watching import watch_cluster

        with live_progress() as show:
            watch_cluster(database, grid.id, show)
    progress = read_progress(database, grid.id)
    print_status(progress, bool(database.site.broker_url))
    if keep_watching and progress.state != JobState.DONE:
        sys.exit(1)


@click.command()
@click.argument("job_id", metavar="JOB", type=click.IntRange(1, 2**31 - 1))
def logs(job_id: int) -> None:
    """Show the output of each attempt at a job."""
    from recli.orchestrator.queue.workers import read_logs

    job, attempts = read_logs(output.database(), job_id)
    lines = [f"Job {job.id} ({job.title}): {job.state}, {output.count(job.attempts, 'attempt')}"]
    lines += [f"\n--- on {worker}\n{text.rstrip()}" for worker, text in attempts]
    lines += [f"\nError: {job.error}"] if job.error else []
    click.echo(output.printable("\n".join(lines)))


@click.command()
@click.argument("name", metavar="GRID", shell_complete=complete_grid)
def cancel(name: str) -> None:
    """Stop a grid. Its results stay, and so do the jobs that another grid needs."""
    recli.Project().grid(name).cancel()


@click.command()
@grid_argument
@click.option("--detach", is_flag=True, help="Queue the jobs on the cluster and return.")
def retry(name: str | None, detach: bool) -> None:
    """Run a grid's failed, cancelled and unfinished jobs, then print its table."""
    run_or_queue(lambda wait: recli.Project().grid(name).retry(wait), detach)
