"""What a reader of a table should know about its graphs and knowledge graphs."""

from collections.abc import Iterator
from typing import Any

import click

from recli.cli.views.formats import print_records, print_rows
from recli.cli.views.output import count, printable
from recli.orchestrator.analysis.results import Result
from recli.shared.datasets.example import SPLITS
from recli.shared.errors import InputError

_ODDITIES = {
    "several_roots": "several roots",
    "no_edges": "no edges",
    "no_path": "no path between the entities",
}


def graph_notes(cells: list[Result]) -> Iterator[str]:
    """Each semantic graph's source, and the examples whose graph is not one piece."""
    reports = {c.graph: c.graph_report for c in cells if c.graph and c.graph_report}
    sources = {name: s for report in reports.values() for name, s in report["sources"].items()}
    yield from (f"{name} is from {source}." for name, source in sources.items())
    for graph, report in reports.items():
        counts = {f"no {name} parse": n for name, n in report["no_parse"].items()}
        counts |= {words: report[key] for key, words in _ODDITIES.items()}
        found = [f"{n:,} with {words}" for words, n in counts.items() if n]
        if found and graph != "none":
            yield f"{graph} keeps all {report['examples']:,} examples: {', '.join(found)}."


def audit_notes(cells: list[Result]) -> Iterator[str]:
    audits = audits_of(cells)
    if audits and (unseen := max(cell.test_unseen_examples for cell in cells)):
        yield f"test unseen: the {count(unseen, 'test example')} whose entities train lacks."
    for audit in audits:
        yield from _summary(audit)


def audits_in(cells: list[Result]) -> list[dict[str, Any]]:
    if not (audits := audits_of(cells)):
        raise InputError("This grid has no audit yet. It needs --kg, and its kg jobs done.")
    return audits


def print_audits(audits: list[dict[str, Any]], form: str) -> None:
    if form != "table":
        print_records(audits, form)
        return
    shares = ["subject", "object", "both", "path"]
    for audit in audits:
        click.echo(printable("\n".join(_summary(audit))))
        for name, groups in (("split", audit["coverage"]), ("label", audit["coverage_by_label"])):
            rows = [
                [key, g["examples"], *(f"{g[s]:.1%}" for s in shares)] for key, g in groups.items()
            ]
            click.echo()
            print_rows([name, "examples", *shares], rows)
        click.echo()
    click.echo("`recli kg audit --missing` lists the entities that are not covered.")


def audits_of(cells: list[Result]) -> list[dict[str, Any]]:
    return list({str(c.kg_audit): c.kg_audit for c in cells if c.kg_audit}.values())


def _summary(audit: dict[str, Any]) -> Iterator[str]:
    covered = ", ".join(f"{audit['coverage'][s]['both']:.0%} of {s}" for s in SPLITS)
    by_label = [shares["both"] for shares in audit["coverage_by_label"].values()]
    hops = ", ".join(
        f"{n:,} with none" if length == "none" else f"{n:,} of {length} hops"
        for length, n in sorted(audit["path_hops"].items())
    )
    yield (
        f"{audit['source']}: {count(audit['direct_edges_removed'], 'direct edge')} between the "
        f"dataset's pairs removed. It covers both entities of {covered}, and {min(by_label):.0%} "
        f"to {max(by_label):.0%} by label. The others get a zero vector."
        + (f" Paths: {hops}." if audit["most_hops"] else "")
    )
    if (alone := audit["coverage_alone"])["predicts_label"]:
        yield (
            f"Warning: coverage alone predicts the label. Knowing only which entities are in "
            f"{audit['source']} explains {alone['explained']:.0%} of the labels' entropy, and "
            f"gives an accuracy of {alone['accuracy']:.3f}, not {alone['majority_accuracy']:.3f}. "
            "Some of its gain may come from that, and not from its facts. See `recli kg audit`."
        )
