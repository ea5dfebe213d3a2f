"""The examples of docs/extending.md, added to a copy of the source."""

import csv
import io
import json
import os
import shlex
import shutil
from pathlib import Path

from tests.support.processes import recli
from tests.test_docs import DOCS, blocks

PACKAGES = ("cli", "worker", "orchestrator", "shared", "migrations")


def add_examples(source):
    for block in blocks("extending.md", "python"):
        comment, first, *rest = block.splitlines(keepends=True)
        path = source / comment.removeprefix("#").strip()
        if path.exists():
            assert f"\n{first}" in path.read_text()
            path.write_text(path.read_text().replace(f"\n{first}", f"\n{first}{rest[0]}"))
        else:
            path.write_text(block)


def test_the_graph_the_reader_and_the_layer_train_export_and_predict(tmp_path, monkeypatch):
    source = tmp_path / "source"
    for package in PACKAGES:
        shutil.copytree(DOCS.parent / package, source / package)
    add_examples(source)
    monkeypatch.chdir(tmp_path)
    with (source / "shared/datasets/demo.csv").open(encoding="utf-8") as file:
        lines = [f"__label__{row['label']} {row['text']}\n" for row in csv.DictReader(file)]
    Path("mine.txt").write_text("".join(lines), "utf-8")

    def output(*arguments):
        return recli(*arguments, env=os.environ | {"PYTHONPATH": str(source)}).stdout

    output(*shlex.split(blocks("extending.md", "sh")[0].replace("\\\n", ""))[1:])
    query = "SELECT run_id, params, test_score FROM runs"
    runs = json.loads(output("sql", query, "--format", "json"))
    (sage,) = [run for run in runs if "sage" in str(run["params"])]
    assert len(runs) == 2 and sage["test_score"] > 0.3
    output("export", "--run", sage["run_id"], "--out", "model")
    rows = list(csv.DictReader(io.StringIO(output("predict", "model", "mine.txt"))))
    assert len(rows) == 600 and sum(row["predicted"] == row["gold"] for row in rows) > 240
