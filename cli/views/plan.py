"""What a plan will do."""

from collections import Counter
from collections.abc import Iterable, Iterator

import click

from recli.cli.views.data import dataset_notes
from recli.cli.views.formats import print_rows
from recli.cli.views.output import count, printable
from recli.cli.views.progress import duration
from recli.orchestrator.planning.downloads import Download
from recli.orchestrator.planning.estimates import Workforce
from recli.orchestrator.planning.plan import Plan
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.datasets.checks import check
from recli.shared.semantics.alignment import Alignment
from recli.shared.specs.jobs import JobSpec
from recli.shared.specs.models import ModelConfig
from recli.shared.specs.settings import Range, Setting, settings_of


def plan_notes(plan: Plan, misfits: list[str]) -> Iterator[str]:
    dataset, spec = plan.dataset, plan.spec
    sizes = ", ".join(f"{dataset.sizes[split]:,} {split}" for split in ("train", "dev", "test"))
    negative = f" (negative: {spec.negative_label})" if spec.negative_label else ""
    sizes = f"{spec.folds} folds, each with about {sizes}" if spec.folds else sizes
    yield f"{dataset.name}: {sizes} examples, {count(len(dataset.labels()), 'label')}{negative}"
    if dataset.annotated is not None:
        yield from dataset.annotated.account.lines()
    yield from (*skipped_note(dataset.skipped), *dataset_notes(dataset, plan.scoring))
    yield from (f"Warning: {warning}" for warning in (*check(dataset).warnings(), *misfits))
    yield from (f"{name} is from {source}" for name, source in plan.sources.items())
    if plan.reasons:
        yield "The preset picked:"
        yield from (f"  {reason}" for reason in plan.reasons)
    trials = {len(cell.trials) // len(cell.recipes) for cell in plan.cells}
    each = f"{'up to ' * (len(trials) > 1)}{count(max(trials), 'trial')}"
    each += f" and {count(spec.seeds, 'seed')}{' in each fold' * bool(spec.folds)}"
    yield f"{count(len(plan.cells), 'cell')}, each with {each}"


def alignment_notes(found: Alignment, graph: str, dataset: str) -> Iterator[str]:
    parsed, edges = len(found.edges), sum(map(len, found.edges.values()))
    yield (
        f"{graph}: {parsed:,} of {count(parsed + len(found.unparsed), 'sentence')} of {dataset} "
        f"have a parse, with {count(edges, 'edge')}. Use it as --graphs {graph}."
    )
    if found.unparsed:
        yield f"The others are kept without edges, such as: {found.unparsed[0]}"
    if unmatched := found.unmatched:
        yield f"Not in the dataset: {count(len(unmatched), 'parse')}, such as {unmatched[0].where}."


def print_dry_run(
    plan: Plan, pending: list[JobSpec], downloads: list[Download], workforce: Workforce
) -> None:
    to_run = {job.key for job in pending}
    rows = [
        [
            cell.title(plan.cells),
            cell.recipe.fixed.get("epochs"),
            *(len(own) // len(cell.recipes) for own in (cell.trials, cell.finals)),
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
    if pending:
        slots = {"CPU slot": workforce.cpu_slots, "GPU slot": workforce.gpu_slots}
        on = " and ".join(count(number, kind) for kind, number in slots.items() if number)
        on += ", though the cluster has no worker yet" * workforce.is_assumed
        click.echo(f"It will take about {duration(workforce.seconds_for(pending))} on {on}.")
    click.echo("Nothing was queued.")


def print_settings(model: type[ModelConfig]) -> None:
    def words(values: object) -> str:
        if isinstance(values, Range):
            return f"{values.low:g} to {values.high:g}" + ", log" * values.log
        return ", ".join(str(own).lower() for own in values) if isinstance(values, Iterable) else ""

    def allowed(own: Setting) -> str:
        signs = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}
        limits = (f"{signs[name]} {limit:g}" for name, limit in own.limits.items())
        return words(own.among) or words(limits)

    rows = [
        [
            key,
            str(own.default).lower(),
            str(model.with_glove.get(key, "")),
            allowed(own),
            words(own.search),
            own.help,
        ]
        for key, own in settings_of(model).items()
    ]
    print_rows(["setting", "default", "with GloVe", "values", "searched", "meaning"], rows)
