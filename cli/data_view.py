"""What `data check` has found."""

import json
from collections import Counter
from collections.abc import Sequence

import click

from cli.formats import print_rows
from cli.output import count, printable
from shared.datasets.checks import check
from shared.datasets.dataset import Dataset
from shared.datasets.example import SPLITS, Example

_LISTED = 10


def print_check(dataset: Dataset, form: str) -> None:
    found = check(dataset.examples)
    counts = Counter((example.label, example.split) for example in dataset.examples)
    by_label = {label: [counts[label, split] for split in SPLITS] for label in dataset.labels()}
    groups = {
        "duplicates": [_rows(group) for group in found.duplicates],
        "conflicting_labels": [_rows(group) for group in found.conflicts],
    }
    shared = {
        f"{split} with {earlier}": _rows(own) for (earlier, split), own in found.shared.items()
    }
    if form == "json":
        report = {
            "dataset": dataset.name,
            "examples": len(dataset.examples),
            "splits": {split: dataset.sizes[split] for split in SPLITS},
            "labels": {label: sum(own) for label, own in by_label.items()},
            "labels_by_split": {
                k: dict(zip(SPLITS, own, strict=True)) for k, own in by_label.items()
            },
            "problems": list(dataset.problems),
            **groups,
            "shared_sentences": shared,
            "labels_not_in_train": found.untrained_labels,
        }
        click.echo(json.dumps(report, indent=2))
        return

    rows = [[label, *own, sum(own)] for label, own in by_label.items()]
    total = ["(all)", *(dataset.sizes[split] for split in SPLITS), len(dataset.examples)]
    print_rows(["label", *SPLITS, "all"], [*rows, total])
    lines = ["", *(f"Warning: {warning}" for warning in found.warnings())]
    listed = {name.replace("_", " "): own for name, own in groups.items()}
    listed |= {
        f"sentences shared by {name}": [[row] for row in own] for name, own in shared.items()
    }
    for name, own in listed.items():
        lines += [f"\n{name.capitalize()}:"] if own else []
        lines += [
            "  " + "; ".join(f"{r['where']} ({r['label']})" for r in g) for g in own[:_LISTED]
        ]
        lines += [f"  and {len(own) - _LISTED:,} more; see --format json"] if own[_LISTED:] else []
    if dataset.problems:
        lines += [f"\n{count(len(dataset.problems), 'problem')} to mend:", *dataset.problems]
    else:
        lines += [f"\n{dataset.name} can be used: it has no bad rows."]
    click.echo(printable("\n".join(lines).replace("\n\n\n", "\n\n")))


def _rows(examples: Sequence[Example]) -> list[dict[str, str]]:
    return [{"id": e.id, "where": e.where, "label": e.label} for e in examples]
