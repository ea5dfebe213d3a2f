"""Writes a release's fixtures, with the recli that is on the PATH.

Usage, in that release's environment: python make.py FOLDER
"""

import gzip
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

PEOPLE = ["Ilse Varn", "Tomas Reek", "Oda", "Bram Quill", "Yara Moss", "Nils", "Petra Lune", "Cato"]
TOWNS = ["Eldham", "North Brill", "Sorrow Bay", "Kettle", "Marlow Cross"]
FIRMS = ["Quoin Works", "Halyard", "Tern Press"]
PHRASES = {
    "born_in": (TOWNS, ["{} was born in {}.", "{} can't forget a childhood in {}."]),
    "works_for": (FIRMS, ["{} works for {}.", "{} hasn't left a desk at {} (yet)."]),
    "no_relation": (TOWNS + FIRMS, ["{} never heard of {}.", "{} didn't mention {}, oddly."]),
}
# Contractions, a mention within a word, and two mentions with one head: where inputs can differ.
NEW = """text,subject_id,object_id
<e1>Oda</e1> wasn't born in <e2>Kettle</e2>.,oda,kettle
<e1>Cato</e1> cannot stop working for <e2>Halyard</e2>.,cato,halyard
<e1>North <e2>Brill</e2></e1> is small.,north-brill,eldham
<e2>North <e1>Brill</e1></e2> is small.,eldham,north-brill
The <e2>Eldham</e2>ers adore <e1>Wim</e1>.,wim,eldham
"""
QUICK = ["--dataset", "people.csv", "--set", "hidden=6", "--epochs", "12", "--set", "layer=rgcn"]
GRIDS = {
    "glove": "--graphs none,syn --features glove --trials 3 --seeds 3",
    "knowledge": "--graphs syn --features glove --trials 0 --seeds 1 --kg wikidata-path "
    "--kg-source facts.tsv --set kg_walks=5",
    "encoder": "--graphs chain --features sentence-transformers/all-MiniLM-L6-v2 --trials 0 "
    "--seeds 2",
}
VIEWS = ("results", "runs", "epochs", "metrics", "predictions", "examples", "jobs")


def write_inputs():
    def id_of(name):
        return name.lower().replace(" ", "-")

    draw, rows, words = random.Random(0), {}, set()
    while len(rows) < 60:
        label = draw.choice(list(PHRASES))
        others, phrases = PHRASES[label]
        person, other, phrase = (draw.choice(own) for own in (PEOPLE, others, phrases))
        text = phrase.format(f"<e1>{person}</e1>", f"<e2>{other}</e2>")
        rows[text] = f'"{text}",{label},{id_of(person)},{id_of(other)}\n'
        words |= {word.strip(".,()") for word in phrase.format(person, other).lower().split()}
    Path("people.csv").write_text("text,label,subject_id,object_id\n" + "".join(rows.values()))
    Path("new.csv").write_text(NEW)
    Path("vectors.txt").write_text(
        "".join(
            " ".join([word, *(f"{draw.gauss(0, 0.5):.2f}" for _ in range(8))]) + "\n"
            for word in sorted(words)
        )
    )
    kinds = {"person": PEOPLE, "town": TOWNS, "firm": FIRMS}
    facts = [(name, "is_a", kind) for kind, names in kinds.items() for name in names]
    facts += [(name, "in", draw.choice(["east", "west"])) for name, _, _ in facts]
    Path("facts.tsv").write_text("".join(f"{id_of(h)}\t{p}\t{t}\n" for h, p, t in facts))


def main(out):
    def recli(*arguments):
        command = ["recli", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    os.environ.update(RECLI_HOME="home", RECLI_GLOVE_PATH="vectors.txt")
    write_inputs()
    expected = {"predictions": {}}
    for name, flags in GRIDS.items():
        recli("submit-grid", *QUICK, *flags.split(), "--name", name)
        recli("export", name, "--out", f"models/{name}")
        predicted = recli("predict", f"models/{name}", "new.csv", "--format", "json")
        expected["predictions"][name] = json.loads(predicted)
    expected["views"] = {
        view: json.loads(recli("sql", f"SELECT * FROM {view}", "--format", "json"))
        for view in VIEWS
    }
    with closing(sqlite3.connect("home/recli.db")) as database:
        database.execute("VACUUM INTO 'recli.db'")
    (out / "recli.db.gz").write_bytes(gzip.compress(Path("recli.db").read_bytes(), mtime=0))
    (out / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))
    for folder in ("home/artifacts", "models"):
        shutil.copytree(folder, out / Path(folder).name)
    for name in ("people.csv", "new.csv", "vectors.txt", "facts.tsv"):
        shutil.copy(name, out)


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(target)
