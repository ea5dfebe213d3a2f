"""What a plan will do."""

from collections import Counter

import click

from recli.cli.views.data import dataset_notes
from recli.cli.views.formats import print_rows
from recli.cli.views.output import count, note, printable
from recli.orchestrator.planning.downloads import Download
from recli.orchestrator.planning.plan import Plan
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.datasets.checks import check
from recli.shared.specs.jobs import JobSpec


def print_summary(plan: Plan, misfits: list[str]) -> None:
    dataset, spec = plan.dataset, plan.spec
    sizes = ", ".join(f"{dataset.sizes[split]:,} {split}" for split in ("train", "dev", "test"))
    negative = f" (negative: {spec.negative_label})" if spec.negative_label else ""
    note(f"{dataset.name}: {sizes} examples, {count(len(dataset.labels()), 'label')}{negative}")
    for line in (*skipped_note(dataset.skipped), *dataset_notes(dataset, plan.scoring)):
        note(line)
    for warning in (*check(dataset).warnings(), *misfits):
        note(f"Warning: {warning}", "yellow")
    for name, source in plan.sources.items():
        note(f"{name} is from {source}")
    trials = max(len(cell.trials) for cell in plan.cells)
    cells = count(len(plan.cells), "cell")
    note(f"{cells}, each with {count(trials, 'trial')} and {count(spec.seeds, 'seed')}")


def print_dry_run(plan: Plan, pending: list[JobSpec], downloads: list[Download]) -> None:
    to_run = {job.key for job in pending}
    rows = [
        [
            cell.name,
            cell.recipe.fixed["epochs"],
            *(len(cell.trials), len(cell.finals)),
            sum(job.key not in to_run for job in cell.jobs),
        ]
        for cell in plan.cells
    ]
    print_rows(["cell", "epochs", "trials", "seeds", "cached"], rows)
    click.echo()
    planned, new = Counter(job.kind for job in plan.jobs), Counter(job.kind for job in pending)
    rows = [[kind, total, total - new[kind], new[kind]] for kind, total in planned.items()]
    print_rows(["jobs", "planned", "cached", "to run"], rows)
    click.echo()
    if space := plan.cells[0].recipe.space if plan.spec.trials else {}:
        click.echo(f"Searched: {', '.join(space)}")
    if missing := [download.name for download in downloads if not download.is_cached]:
        click.echo(printable(f"To download: {', '.join(missing)}"))
    click.echo("Nothing was queued.")
