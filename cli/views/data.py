"""What `data check` has found."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import click

from recli.cli.views.formats import print_rows
from recli.cli.views.output import count, printable
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.datasets.checks import Findings, check
from recli.shared.datasets.dataset import Dataset
from recli.shared.datasets.example import SPLITS, Example
from recli.shared.datasets.labels import Scoring
from recli.shared.datasets.language import MULTILINGUAL_ENCODER, foreign_to, sample_of
from recli.shared.datasets.records import Reading

_LISTED = 10


def dataset_notes(dataset: Dataset, scoring: Scoring) -> list[str]:
    return [*dataset.split.notes, *scoring.notes()]


def language_notes(dataset: Dataset) -> Iterator[str]:
    if foreign := foreign_to("en", sample_of(dataset.examples)):
        yield (
            f"{foreign}, and the default models are English. Give submit-grid --parser "
            f"{foreign.parser or 'FOLDER'} --features {MULTILINGUAL_ENCODER} "
            "--graphs none,chain,syn"
        )


def print_check(dataset: Dataset, reading: Reading, scoring: Scoring, form: str) -> None:
    found, notes = check(dataset), [*dataset_notes(dataset, scoring), *language_notes(dataset)]
    if form == "json":
        _write_json(_report(found, reading, scoring, notes))
        click.echo()
        return
    bad_rows, refusal = dataset.corpus.bad_rows, dataset.refusal(reading)
    problems = len(dataset.corpus.problems) + len(bad_rows) * (not reading.skip_bad_rows)
    if refusal:
        click.echo(
            printable("\n".join([f"{count(problems or 1, 'problem')} to mend:", *refusal, ""]))
        )
    elif bad_rows:
        click.echo(printable("\n".join([*skipped_note(dataset.skipped), *bad_rows.summary(), ""])))
    if dataset.annotated is not None:
        click.echo(printable("\n".join([*dataset.annotated.account.lines(), ""])))
    if not dataset.corpus:
        return
    rows = [[label, *n.values(), sum(n.values())] for label, n in dataset.label_counts.items()]
    total = ["(all)", *(dataset.sizes[split] for split in SPLITS), dataset.sizes.total()]
    print_rows(["label", *SPLITS, "all"], [*rows, total])
    lines = ["", *notes, *(f"Warning: {warning}" for warning in found.warnings()), *_lists(found)]
    if refusal:
        lines += [f"\n{dataset.name} cannot be used yet: see the top."]
    elif bad_rows:
        lines += [f"\n{dataset.name} can be used, without its {count(len(bad_rows), 'bad row')}."]
    else:
        lines += [f"\n{dataset.name} can be used: it has no bad rows."]
    click.echo(printable("\n".join(lines)))


def _lists(found: Findings) -> Iterator[str]:
    listed: dict[str, tuple[Iterable[Sequence[Example]], int]] = {
        "Duplicates": (found.duplicates, len(found.duplicates)),
        "Conflicting labels": (found.conflicts, len(found.conflicts)),
    }
    for (earlier, split), own in found.shared.items():
        listed[f"Sentences shared by {split} with {earlier}"] = (
            [[e] for e in own[:_LISTED]],
            len(own),
        )
    for title, (groups, size) in listed.items():
        yield from [f"\n{title}:"] if size else []
        for group in islice(groups, _LISTED):
            rest = [f"and {len(group) - _LISTED:,} more"] * (len(group) > _LISTED)
            yield "  " + "; ".join([*(f"{e.where} ({e.label})" for e in group[:_LISTED]), *rest])
        yield from [f"  and {size - _LISTED:,} more; see --format json"] if size > _LISTED else []


def _report(
    found: Findings, reading: Reading, scoring: Scoring, notes: list[str]
) -> dict[str, Any]:
    dataset, corpus, skips = found.dataset, found.dataset.corpus, reading.skip_bad_rows
    problems: Iterable[str] = dataset.refusal(reading)
    if corpus.bad_rows and not (skips and corpus):
        problems = chain(corpus.problems, corpus.bad_rows)
    return {
        "dataset": dataset.name,
        **({} if dataset.annotated is None else dataset.annotated.account.report()),
        "examples": dataset.sizes.total(),
        "splits": {split: dataset.sizes[split] for split in SPLITS},
        "labels": {label: sum(own.values()) for label, own in dataset.label_counts.items()},
        "labels_by_split": dataset.label_counts,
        "metric": scoring.metric,
        "negative_label": scoring.negative_label,
        "problems": iter(problems),
        "skipped": len(corpus.bad_rows) if skips else 0,
        "skipped_by_split": dataset.skipped if skips else {},
        "skipped_rows": iter(corpus.bad_rows if skips else ()),
        "duplicates": map(_rows, found.duplicates),
        "conflicting_labels": map(_rows, found.conflicts),
        "shared_sentences": {f"{b} with {a}": _rows(own) for (a, b), own in found.shared.items()},
        **{f"labels_not_in_{split}": found.absent_labels.get(split, []) for split in SPLITS},
        "notes": [*notes, *found.warnings()],
    }


def _rows(examples: Sequence[Example]) -> Iterator[dict[str, str]]:
    return ({"id": e.id, "where": e.where, "label": e.label} for e in examples)


def _write_json(value: Any, margin: str = "\n") -> None:
    """An iterator is written as a list, item by item, because it can be as long as the file."""
    nested = isinstance(value, dict) and any(isinstance(v, dict | Iterator) for v in value.values())
    if not (nested or isinstance(value, Iterator)):
        sys.stdout.write(json.dumps(value))
        return
    items = (
        ((f"{json.dumps(k)}: ", v) for k, v in value.items())
        if nested
        else (("", v) for v in value)
    )
    (start, end), comma = ("{", "}") if nested else ("[", "]"), ""
    sys.stdout.write(start)
    for key, item in items:
        sys.stdout.write(f"{comma}{margin}  {key}")
        _write_json(item, margin + "  ")
        comma = ","
    sys.stdout.write((margin if comma else "") + end)
