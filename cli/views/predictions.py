"""Predictions, printed as they come."""

from collections.abc import Iterator
from typing import Any

import click

from recli.cli.views.formats import print_records
from recli.cli.views.output import printable


def print_predictions(rows: Iterator[dict[str, Any]], form: str, explains: bool, top: int) -> None:
    if form in ("csv", "json"):
        print_records(rows, form)
        return
    for row in rows:
        if form == "semeval" and row["predicted"] is None:  # as its scorer takes no answer
            continue
        lines = (
            _readable(row, explains, top)
            if form == "text"
            else [f"{row['id']}\t{row['predicted']}"]
        )
        click.echo(printable("\n".join(lines)))


def _readable(row: dict[str, Any], explains: bool, top: int) -> Iterator[str]:
    gold = f"; labelled {row['gold']}" if row.get("gold") else ""
    yield f"{row['id']}: {row['predicted'] or 'unsure'} ({row['confidence']:.3f}{gold})"
    for rank in range(2, top + 1):
        yield f"  or {row[f'predicted_{rank}']} ({row[f'confidence_{rank}']:.3f})"
    if explains:
        explanation = row["explanation"]
        parts = explanation["contributions"].items()
        yield "  From: " + ", ".join(
            f"{name.replace('_', ' ')} {share:+.3f}" for name, share in parts
        )
        if words := explanation.get("words"):
            yield "  Words: " + ", ".join(f"{own['word']} {own['effect']:+.3f}" for own in words)
        for title in ("edges", "facts"):
            yield from [f"  {title.capitalize()}:"] if explanation[title] else []
            for edge in explanation[title]:
                kind = edge["type"] if title == "facts" else f"{edge['graph']}:{edge['type']}"
                yield f"    {edge['effect']:+.3f}  {edge['source']} --{kind}--> {edge['target']}"
