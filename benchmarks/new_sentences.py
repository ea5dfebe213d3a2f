"""Exported models on linked sentences that were not in their dataset.

    ./in-venv --dev python -m benchmarks.new_sentences DATASET --kg-source FILE_OR_NAME

A fifth of the sentences are kept out of the grid altogether, so that their pairs are new to the
models, and many of their entities too. The features are GloVe, with one seed.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from recli.shared.datasets.dataset import load_dataset
from recli.shared.datasets.example import Example
from recli.shared.datasets.identity import identity_of
from recli.shared.hashing import content_key
from recli.shared.site import Site


def recli(*arguments: object) -> str:
    command = [sys.executable, "-m", "recli", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def write(path: Path, examples: list[Example]) -> Path:
    with path.open("w") as file:
        for example in examples:
            sentence = example.sentence
            ends = zip("ht", (sentence.subject, sentence.object), example.entities, strict=True)
            row = {key: {"pos": span, "id": name} for key, span, name in ends}
            print(json.dumps({**row, "text": sentence.text, "relation": example.label}), file=file)
    return path


@click.command()
@click.argument("dataset")
@click.option("--kg-source", required=True)
def main(dataset: str, kg_source: str) -> None:
    parts: dict[bool, list[Example]] = {True: [], False: []}
    for example in load_dataset(dataset, 0, Site.from_environment()).examples:
        parts[int(content_key("new", identity_of(example.sentence.text)), 16) % 5 == 0].append(
            example
        )
    with tempfile.TemporaryDirectory() as folder:
        known, new = (write(Path(folder, f"{key}.jsonl"), parts[key]) for key in (False, True))
        grid = ["--kg", "none,wikidata-path", "--features", "glove", "--trials", 0, "--seeds", 1]
        recli("submit-grid", "--dataset", known, "--kg-source", kg_source, *grid)
        cells = "SELECT kg, best_run_id FROM results ORDER BY cell_id DESC LIMIT 2"
        for cell in json.loads(recli("sql", cells, "--format", "json")):
            recli(
                "export", "--run", cell["best_run_id"], "--out", model := Path(folder, cell["kg"])
            )
            for more in ([], ["--kg-source", kg_source])[: 1 + (cell["kg"] != "none")]:
                click.echo(f"\n{cell['kg']} {' '.join(more)}", err=True)
                recli("predict", model, new, *more)  # its notes have the coverage and the score


if __name__ == "__main__":
    main()
