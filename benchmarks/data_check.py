"""Times `recli data check` on generated rows of SemEval's length, with its memory. Linux only.

./in-venv --dev python -m benchmarks.data_check
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click

from recli.cli.views.formats import print_rows

_LAYOUTS = ("csv", "csv with emoji", "csv of repeats", "jsonl", "json")
_WORDS = (  # common English ones, so that the rows are in a language
    "the of and a in to is was for with that from by on as it are an has were this at which into "
    "system water people company report inside large produced through number several between"
)


def rows_of(count: int, layout: str) -> Iterator[dict[str, str]]:
    """About 130 characters, as SemEval's sentences have with their markers."""
    draw, vocabulary = random.Random(0), _WORDS.split()
    for number in range(count):
        if "repeats" in layout:
            draw.seed(number % 10_000)
        words = draw.choices(vocabulary, k=22)
        words[3], words[9] = f"<e1>{words[3]}</e1>", f"<e2>{words[9]}</e2>"
        text = " ".join(words) + (" 🎉." if "emoji" in layout else ".")
        yield {"id": str(number), "text": text, "label": f"Relation-{draw.randrange(19)}(e1,e2)"}


def write(path: Path, count: int, layout: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        if layout.startswith("csv"):
            writer = csv.DictWriter(file, ["id", "text", "label"])
            writer.writeheader()
            writer.writerows(rows_of(count, layout))
            return
        start, between, end = ("[", ",", "]") if layout == "json" else ("", "\n", "\n")
        for number, row in enumerate(rows_of(count, layout)):
            file.write((between if number else start) + json.dumps(row))
        file.write(end)


def measure(count: int, layout: str) -> tuple[float, float, float]:
    """The file's size and the peak of resident memory, in MB, and the seconds."""
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "rows"), count, layout)
        started = time.perf_counter()
        command = [sys.executable, "-m", "recli", "data", "check", str(path)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise click.ClickException("The check failed.")
        return (
            path.stat().st_size / 1e6,
            usage.ru_maxrss * 1024 / 1e6,
            time.perf_counter() - started,
        )


@click.command()
@click.option("--rows", "count", default=1_000_000)
def main(count: int) -> None:
    _, start_up, _ = measure(100, "csv")
    table = []
    for layout in _LAYOUTS:
        (*_, tenth), (size, memory, seconds) = (measure(n, layout) for n in (count // 10, count))
        more = memory - start_up
        table.append(
            [layout, f"{size:.0f}", f"{more:.0f}", f"{more / size:.1f}"]
            + [f"{value:.1f}" for value in (seconds, tenth, seconds / tenth)]
        )
    columns = ["file MB", "memory MB", "times the file", "seconds", "for a tenth", "times that"]
    print_rows(["layout", *columns], table)
    click.echo(f"Memory is beyond that for 100 rows, which is {start_up:.0f} MB.")


if __name__ == "__main__":
    main()
