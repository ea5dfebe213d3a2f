"""Rows as a terminal table, CSV, JSON or Markdown. In each, a user's text stays text."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from textwrap import indent
from typing import Any

import click

from recli.cli.views.output import for_stdout, printable
from recli.shared.formulas import FORMULA

Rows = Iterable[Sequence[Any]]  # CSV and JSON print each as it comes


def print_rows(columns: Sequence[str], rows: Rows, form: str = "table") -> None:
    _PRINTERS[form](columns, rows)


def print_records(records: Iterable[Mapping[str, Any]], form: str = "table") -> None:
    """There must be one. Its keys are the columns."""
    first = next(rest := iter(records))
    print_rows(list(first), (list(record.values()) for record in chain([first], rest)), form)


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, sort_keys=True)
    return "" if value is None else str(value)


def _one_line(value: Any) -> str:
    return printable(
        " ".join((f"{value:.6g}" if isinstance(value, float) else _text(value)).split())
    )


def _table(columns: Sequence[str], rows: Rows) -> None:
    """Plain columns, never cut or wrapped, so that no digit is lost in a narrow window."""
    from rich.cells import cell_len

    lines = [[_one_line(value) for value in row] for row in (columns, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for number, line in enumerate(lines):
        padded = (
            text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)
        )
        click.secho("  ".join(padded).rstrip(), bold=number == 0 or None)


def _csv(columns: Sequence[str], rows: Rows) -> None:
    def field(value: Any) -> str:
        # A spreadsheet would run such a text as a formula.
        is_formula = isinstance(value, str) and FORMULA.match(value)
        return for_stdout(f"'{value}" if is_formula else _text(value))

    csv.writer(sys.stdout, lineterminator="\n").writerows(
        map(field, row) for row in chain([columns], rows)
    )


def _json(columns: Sequence[str], rows: Rows) -> None:
    def plain(value: Any) -> Any:
        number = float(value) if isinstance(value, Decimal) else value
        return None if isinstance(number, float) and not math.isfinite(number) else number

    keys: list[str] = []
    for name in columns:  # a join can select two columns of one name
        while name in keys:
            name += "_"
        keys.append(name)
    before = "[\n"
    for row in rows:
        written = json.dumps(dict(zip(keys, map(plain, row), strict=True)), indent=2, default=str)
        click.echo(before + indent(written, "  "), nl=False)
        before = ",\n"
    click.echo("[]" if before == "[\n" else "\n]")


def _markdown(columns: Sequence[str], rows: Rows) -> None:
    special = re.compile(r"[\\`*_\[\]<>|&~$]")
    lines = [[special.sub(r"\\\g<0>", _one_line(v)) for v in row] for row in (columns, *rows)]
    lines.insert(1, ["---"] * len(columns))
    click.echo("\n".join(f"| {' | '.join(line)} |" for line in lines))


_PRINTERS = {"table": _table, "csv": _csv, "json": _json, "markdown": _markdown}
