"""Time and memory at SemEval's size and at ten times that. Linux only; it needs 7 GB of disk.

    ./in-venv --dev python -m benchmarks.scale

Each size goes through a real submit-grid from nothing: one final run on `syn`, after parsing and
encoding. Every copy of a sentence ends in its own number, so that none is found in a cache.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import click
import psutil

from benchmarks.isolation import private_memory, temporary_home
from recli.cli.views.formats import print_rows
from recli.shared.datasets.dataset import Dataset, load_dataset
from recli.shared.site import Site
from recli.shared.store.query import read_only_query
from recli.shared.store.schema import open_database

_JOBS = {"parse": "parsing", "encode": "encoding", "graph": "the graph", "final": "training"}


def write_copies(dataset: Dataset, copies: int, path: Path) -> Path:
    with path.open("w") as file:
        for copy in range(copies):
            for example in dataset.examples:
                sentence = example.sentence
                row = {"text": f"{sentence.text} {copy}", "label": example.label}
                for role, span in (("subject", sentence.subject), ("object", sentence.object)):
                    row |= {role: sentence.text[slice(*span)], f"{role}_start": str(span[0])}
                print(json.dumps(row | {"split": example.split}), file=file)
    return path


def measure(path: Path, flags: list[str]) -> dict[str, float]:
    command = [sys.executable, "-m", "recli", "submit-grid", "--dataset", str(path), *flags]
    started, peak = time.perf_counter(), 0.0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, private_memory(process))
            time.sleep(0.5)
    if process.returncode:
        raise click.ClickException("The grid failed.")
    found = {"seconds for the command": time.perf_counter() - started}
    database = open_database(Site.from_environment())
    totals = read_only_query(database, "SELECT kind, sum(seconds) FROM jobs GROUP BY kind")[1]
    seconds = {row[0]: row[1] for row in totals}
    found |= {f"job seconds for {name}": seconds[kind] for kind, name in _JOBS.items()}
    stored = sum(file.stat().st_size for file in path.parent.rglob("*") if file.is_file())
    return found | {"peak private MB, all processes": peak, "MB on disk": stored / 1e6}


@click.command()
@click.option("--times", default=10)
@click.option("--features", default="bert")
@click.option("--epochs", default=3)
def main(times: int, features: str, epochs: int) -> None:
    semeval = load_dataset("semeval", 0, Site.from_environment())
    flags = f"--graphs syn --features {features} --trials 0 --seeds 1 --epochs {epochs}".split()
    sizes = []
    for copies in (1, times):
        with temporary_home() as folder:
            sizes.append(measure(write_copies(semeval, copies, folder / "set.jsonl"), flags))
    small, large = sizes
    rows = [[k, f"{v:,.1f}", f"{large[k]:,.1f}", f"{large[k] / v:.1f}"] for k, v in small.items()]
    counts = [f"{copies * len(semeval.examples):,} examples" for copies in (1, times)]
    print_rows(["", *counts, "ratio"], rows)


if __name__ == "__main__":
    main()
