"""Proves each GPU in a process of its own, and tells the result as a Markdown table."""

import platform
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from recli.shared.resources import gigabytes
from recli.shared.versions import CODE
from recli.worker.hardware.cards import Card, ask_process, probe, visible_ids

_SECONDS = 600
_COLUMNS = ("case", "verdict", "outputs", "gradients", "CPU ms", "GPU ms", "note")
_LEGEND = (
    "Outputs and gradients are relative differences from the CPU's. The times are of a step on "
    "64 sentences, with two threads; the encoder's is of reading 512 pieces through two layers."
)


def report() -> tuple[str, bool]:
    """The text, and whether there is a GPU and all have passed."""
    cards = probe(visible_ids())
    lines = [f"recli {CODE}, Python {platform.python_version()}, {platform.platform()}"]
    if not cards:
        return f"{lines[0]}\n\nPyTorch finds no GPU here, or is built for the CPU alone.", False
    with ThreadPoolExecutor() as threads:
        sections = list(threads.map(_section, cards))
    lines += [text for text, _ in sections]
    return "\n\n".join(lines), all(passed for _, passed in sections)


def _section(card: Card) -> tuple[str, bool]:
    title = f"GPU {card.number}" + f", {card.name}" * bool(card.name)
    answer: dict[str, Any] = {"problem": card.problem}
    if not card.problem:
        answer = ask_process("recli.worker.selftest.proof", card.id, _SECONDS)
    if "problem" in answer:
        return f"{title}: FAIL. {answer['problem']}", False
    verdicts = [row[1] for row in answer["found"]]
    counts = ", ".join(f"{verdicts.count(own)} {own}" for own in ("ok", "FAIL", "skipped"))
    heading = f"{title}, {gigabytes(card.megabytes)} free, {answer['about']}: {counts}"
    return "\n".join([heading, "", *table(answer["found"]), "", _LEGEND]), "FAIL" not in verdicts


def table(findings: Sequence[Sequence[Any]]) -> Iterator[str]:
    forms = ("", "", ".0e", ".0e", ".1f", ".1f", "")
    rows = [
        [
            "" if value is None else format(value, form)
            for value, form in zip(row, forms, strict=True)
        ]
        for row in findings
    ]
    widths = [max(map(len, column)) for column in zip(_COLUMNS, *rows, strict=True)]
    for row in (_COLUMNS, ["-" * width for width in widths], *rows):
        yield "| " + " | ".join(map(str.ljust, row, widths)) + " |"
