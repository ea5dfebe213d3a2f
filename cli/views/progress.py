"""A grid's progress: live while it runs, and in full for `status`."""

import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

from recli.cli.views.formats import print_rows
from recli.cli.views.notebook import progress_display
from recli.cli.views.output import count, in_notebook, note, printable
from recli.orchestrator.queue.obstacles import obstacles
from recli.orchestrator.queue.progress import Progress
from recli.shared.resources import CPU, gigabytes, split_lane
from recli.shared.states import JobState
from recli.shared.store.records import JobRecord

_RUNNING_SHOWN = 8
PLAIN_LINE_SECONDS = 10


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02} min"


def headline(progress: Progress) -> str:
    counts = progress.counts
    parts = [f"{counts['done']:,}/{counts.total():,} jobs done"]
    parts += [
        f"{counts[s]:,} {s}"
        for s in (JobState.RUNNING, JobState.FAILED, JobState.CANCELLED)
        if counts[s]
    ]
    if progress.seconds_left is not None:
        parts.append(f"about {duration(progress.seconds_left)} left")
    if retried := sum(job.state != JobState.FAILED for job in progress.errors):
        parts.append(f"{retried} being tried again")
    if progress.unserved:
        healthy = "healthy " * any(own.stopped for own in progress.workers)
        parts.append(f"waiting for a {healthy}worker on {', '.join(progress.unserved)}")
    if progress.too_large:
        parts.append("waiting for a worker with more memory")
    return ", ".join(parts)


def running_lines(progress: Progress) -> list[str]:
    lines = [
        printable(f"  job {job.id}: {job.title}" + f" ({how_far})" * bool(how_far))
        for job, how_far in progress.running[:_RUNNING_SHOWN]
    ]
    if (more := len(progress.running) - _RUNNING_SHOWN) > 0:
        lines.append(f"  and {more} more")
    return lines


def error_lines(jobs: Sequence[JobRecord]) -> list[str]:
    lines = []
    for job in jobs:
        attempts = count(job.attempts, "attempt")
        fate = (
            f"failed after {attempts}" if job.state == JobState.FAILED else "is being tried again"
        )
        lines.append(printable(f"Job {job.id} ({job.title}) {fate}: {job.error}"))
    if jobs:
        lines.append(f"See `recli logs {jobs[0].id}`. `recli retry` runs failed jobs again.")
    return lines


@contextmanager
def live_progress() -> Iterator[Callable[[Progress], None]]:
    """Redraws itself in a terminal or a notebook. In a file or a pipe, it writes some lines."""
    told: set[str] = set()

    def tell_new_errors(progress: Progress) -> None:
        if progress.state != JobState.RUNNING:
            return
        news = [(line, line) for line in map(printable, obstacles(progress))]
        causes = {ailment.cause for own in progress.workers for ailment in own.ailments}
        news += [
            (j.error or "", error_lines([j])[0]) for j in progress.errors if j.error not in causes
        ]
        for cause, line in news:
            if (cause := re.sub(r"\w*\d\w*", "", cause)) not in told:  # without its file's name
                told.add(cause)
                note(line, "yellow")

    if in_notebook():
        display = progress_display()

        def redraw(progress: Progress) -> None:
            tell_new_errors(progress)
            lines = [headline(progress), *running_lines(progress)]
            display(progress.counts[JobState.DONE], progress.counts.total(), lines)

        yield redraw
        return

    if not sys.stderr.isatty():
        written_at = -float("inf")

        def write(progress: Progress) -> None:
            nonlocal written_at
            tell_new_errors(progress)
            if (
                time.monotonic() - written_at >= PLAIN_LINE_SECONDS
                or progress.state != JobState.RUNNING
            ):
                written_at = time.monotonic()
                note(headline(progress))

        yield write
        return

    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    started = time.monotonic()
    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:

        def draw(progress: Progress) -> None:
            tell_new_errors(progress)
            counts = progress.counts
            first = f"{headline(progress)} ({duration(time.monotonic() - started)} so far)"
            lines = Text("\n".join(["", first, *running_lines(progress)]))
            bar = ProgressBar(counts.total(), counts[JobState.DONE], width=60)
            live.update(Group(bar, lines), refresh=True)

        yield draw


def import_progress(say: Callable[[str], None]) -> Callable[[int, float | None], None]:
    """Writes a line now and then. A file that is read at once gets none."""
    started = written_at = time.monotonic()

    def write(statements: int, share: float | None) -> None:
        nonlocal written_at
        now = time.monotonic()
        if share is None and now - started > 1:
            say(f"Sorting the facts among {statements:,} statements")
        elif share and now - written_at >= PLAIN_LINE_SECONDS:
            written_at, left = now, duration((now - started) * (1 - share) / share)
            say(f"Read {share:.0%}: {statements:,} statements, about {left} left to read")

    return write


def print_status(progress: Progress, is_cluster: bool) -> None:
    click.echo(printable(f"{progress.name}: {progress.state}, {headline(progress)}\n"))
    rows = [[queue, *(jobs[s] for s in JobState)] for queue, jobs in progress.by_queue.items()]
    print_rows(["queue", *JobState], rows)
    if progress.running:
        click.echo("\n".join(["\nRunning:", *running_lines(progress)]))
    if progress.workers:
        click.echo()
        rows = [
            [
                worker.name,
                ",".join(worker.queues),
                ", ".join(f"{n} x {device}" for device, n in Counter(worker.devices).items()),
                gigabytes(worker.capacity[CPU]),
                "sick" if not worker.healthy_devices else "ailing" if worker.ailments else "ok",
                worker.code
                + ("" if worker.code == progress.code else f", not {progress.code}: takes no job"),
            ]
            for worker in progress.workers
        ]
        print_rows(["worker", "queues", "slots", "memory", "health", "version"], rows)
    if lines := obstacles(progress):
        click.echo(printable("\n".join(["", *lines])))
    if progress.unserved:
        lanes = list(map(split_lane, progress.unserved))
        queues = ",".join(dict.fromkeys(queue for queue, _ in lanes))
        plugins = sorted({name for _, names in lanes for name in names})
        where = f", where {' and '.join(plugins)} is installed" * bool(plugins)
        remedy = (
            f"Start one with `recli worker --queues {queues}`{where}."
            if is_cluster
            else "Run the same submit-grid command, or `recli retry`, to resume."
        )
        click.echo(f"\nJobs are queued on {queues}, and no worker takes them. {remedy}")
    if progress.errors:
        click.echo("\n".join(["", *error_lines(progress.errors)]))
