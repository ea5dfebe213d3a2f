"""These tests use only commands, so that they also run against an earlier release."""

import csv
import json
import re
import shlex
from pathlib import Path

from tests.support.data import DEMO
from tests.support.processes import run

FILES = Path(__file__).with_name("files")
QUICK = {"hidden": 16, "epochs": 4}
GLOVE = ["--graphs", "syn", "--features", "glove", "--trials", "0"]


def demo_rows():
    with DEMO.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def plain_rows(count, labels="ab"):
    return [
        {"text": f"<e1>Ann</e1> saw <e2>Bo</e2> on day {n}.", "label": labels[n % len(labels)]}
        for n in range(count)
    ]


def write(path, rows, header=True, encoding="utf-8", **options):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding=encoding, newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
            return path
        writer = csv.DictWriter(file, list(rows[0]), **options)
        if header:
            writer.writeheader()
        writer.writerows(rows)
    return path


def printed(*arguments, status=0):
    return json.loads(run(*arguments, "--format", "json", status=status).stdout)


def checked(*arguments, status=0):
    return printed("data", "check", *arguments, status=status)


def exported(*arguments):
    return [json.loads(line) for line in run("data", "export", *arguments).stdout.splitlines()]


def mentions(*arguments):
    return [(row["subject"], row["object"]) for row in exported(*arguments)]


def refusal(*arguments):
    return run(*arguments, status=2).stderr


def suggested(message, *flags):
    """The flags as the message gives them, each with its value."""
    found = re.findall(rf"(?:{'|'.join(flags)}) [^\s,]*[^\s,.]", message)
    assert found, message
    return shlex.split(" ".join(found))
