"""A worker's private memory on a dataset of T-REx's size. Linux only; it needs 20 GB of disk.

    ./in-venv --dev python -m benchmarks.trex_size

A real worker links, embeds, builds `fully+syn` with `wikidata-path`, and trains one epoch at BERT's
width. Only spaCy and BERT are replaced, by random trees and vectors in the same shards.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
import psutil

from benchmarks.generated import write_random_facts
from benchmarks.isolation import private_memory, temporary_home
from recli.cli.views.formats import print_rows
from recli.orchestrator.embedded.services import start_redis
from recli.orchestrator.planning.plan import plan_in
from recli.orchestrator.planning.storing import save_grid
from recli.orchestrator.queue.progress import read_errors, read_progress
from recli.shared.site import Site
from recli.shared.specs.grid import build_spec
from recli.shared.store.query import read_only_query
from recli.shared.store.schema import open_database

LABELS, ENTITIES = 228, 2000
_LONGEST, _SHORTEST = 45, 8  # tokens


def write_dataset(path: Path, size: int) -> Path:
    random = np.random.default_rng(0)
    with path.open("w") as file:
        for number in range(size):
            filler = " ".join(["word"] * (random.integers(_SHORTEST, _LONGEST + 1) - 3))
            row = {
                "text": f"<e1>n{number}</e1> {filler} <e2>b</e2> .",
                "label": f"P{number % LABELS}",
            }
            row["subject_id"], row["object_id"] = (f"Q{n}" for n in random.integers(1, ENTITIES, 2))
            print(json.dumps(row), file=file)
    return path


def run(folder: Path, size: int) -> None:
    database = open_database(Site.from_environment())
    flags = {"graphs": "fully+syn", "features": "bert", "kg": "wikidata-path", "trials": 0}
    flags |= {"seeds": 1, "epochs": 1, "dataset": str(write_dataset(folder / "set.jsonl", size))}
    flags["kg_source"] = str(write_random_facts(folder / "facts.tsv", 8 * ENTITIES))
    grid = save_grid(database, plan_in(database, build_spec(flags), lambda *_: None))
    redis, url = start_redis(database, folder / "redis.log")
    command = [sys.executable, "-m", "benchmarks.generating_worker"]
    peaks: dict[str, float] = {}
    with subprocess.Popen(command, env=os.environ | {"RECLI_BROKER_URL": url}) as worker:
        try:
            while (progress := read_progress(database, grid.id)).state == "running":
                memory = private_memory(psutil.Process(worker.pid))
                for job, _ in progress.running:
                    peaks[job.kind] = max(peaks.get(job.kind, 0), memory)
                time.sleep(0.2)
        finally:
            worker.terminate()
            worker.wait()
            redis.stop()
    if progress.state != "done":
        raise click.ClickException(str([job.error for job in read_errors(database, grid.id)]))
    totals = read_only_query(database, "SELECT kind, sum(seconds) FROM jobs GROUP BY kind")[1]
    rows = [[kind, f"{seconds:.0f}", f"{peaks.get(kind, 0):,.0f}"] for kind, seconds in totals]
    print_rows(["while running", "seconds", "the worker's private MB"], rows)
    click.echo(read_only_query(database, "SELECT graph_report FROM results")[1][0][0])


@click.command()
@click.option("--sentences", default=228_000)
def main(sentences: int) -> None:
    with temporary_home() as folder:
        run(folder, sentences)


if __name__ == "__main__":
    main()
