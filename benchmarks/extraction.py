"""Scores and times `extract` with a model that has a trained encoder and a tagger.

./in-venv --dev python -m benchmarks.extraction MODEL CORPUS_FILE

The corpus is one that the model has not been trained on. Memory is measured on Linux only.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice, permutations
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch

import recli
from recli.cli.views.formats import print_rows
from recli.shared.datasets.annotated.corpus import AnnotatedCorpus
from recli.shared.datasets.annotated.document import Document, Entity
from recli.shared.datasets.files import read_examples
from recli.shared.site import Site
from recli.worker.extraction.scoring import strict_score
from recli.worker.inputs.ragged import similar_lengths
from recli.worker.models.finetune.precision import cpu_has_bfloat16

_CROWDED, _PIECES_AT_ONCE = 6, 1024


def marked(text: str, subject: Entity, object: Entity) -> str:
    """With the shortest markers that there are."""
    signs = [(at, sign) for own, sign in ((subject, "@"), (object, "#")) for at in own.span]
    for at, sign in sorted(signs, reverse=True):
        text = f"{text[:at]} {sign} {text[at:]}"
    return text


def transformers_peer(model: recli.Model) -> Callable[[Sequence[str]], None]:
    """Sorted by length, and in bfloat16 where that is quicker. It is given the entities."""
    load = model._ensemble.pipeline.encoder_to_train(model._ensemble.manifest.features)
    assert load
    encoder, tokenizer, _ = load()
    encoder = encoder.eval().to(torch.bfloat16 if cpu_has_bfloat16() else torch.float32)

    @torch.inference_mode()
    def classify(texts: Sequence[str]) -> None:
        ids = tokenizer(list(texts)).input_ids
        for group in similar_lengths(np.array(list(map(len, ids))), _PIECES_AT_ONCE):
            encoder(**tokenizer.pad({"input_ids": [ids[n] for n in group]}, return_tensors="pt"))

    return classify


def against_the_peer(model: recli.Model, documents: Sequence[Document], rounds: int) -> None:
    joined, peer = model._ensemble.manifest.joined_types or [], transformers_peer(model)
    pairs = [(own.text, *pair) for own in documents for pair in permutations(own.entities, 2)]
    asked = [marked(text, a, b) for text, a, b in pairs if (a.type, b.type) in joined]
    sides: dict[str, Callable[[int | None], object]] = {
        "recli": lambda most: model.extract([own.text for own in documents[:most]]),
        "transformers": lambda most: peer(asked[:most]),
    }
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for most in (2, *[None] * rounds):  # the first loads and warms up
        for name, side in sides.items():
            started = time.perf_counter()
            side(most)
            seconds[name] += [] if most else [time.perf_counter() - started]
    print(f"{len(documents)} sentences, {len(pairs)} pairs, {len(asked)} of types that are joined")
    ours = statistics.median(seconds["recli"])
    rows = [
        [name, f"{statistics.median(own):.1f}", f"{statistics.median(own) / ours:.1f}"]
        for name, own in seconds.items()
    ]
    print_rows(["side", "seconds", "times recli's"], rows)


def through_the_command(folder: Path, texts: Sequence[str], *flags: str) -> list[Any]:
    """Its seconds, its peak megabytes, and what it says last."""
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "texts.jsonl")
        table.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        command = [sys.executable, "-m", "recli", "extract", str(folder), str(table), *flags]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert process.stderr
        said = process.stderr.read().decode().splitlines()
        usage = os.wait4(process.pid, 0)[2]
    return [f"{time.perf_counter() - started:.1f}", usage.ru_maxrss // 1000, said[-1]]


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--rounds", default=3, show_default=True)
@click.option("--documents", "count", default=100, show_default=True, help="And ten times so many.")
def main(folder: Path, path: Path, rounds: int, count: int) -> None:
    corpus = read_examples(path)
    assert isinstance(corpus, AnnotatedCorpus)
    documents = corpus.documents
    # Before this process has a model, since a child's peak memory starts from its parent's.
    texts = [f"{n}. {own.text}" for n, own in enumerate(islice(cycle(documents), 10 * count))]
    names = [own.text[e.start : e.end] for own in documents for e in own.entities]
    short = [name for name in dict.fromkeys(names) if name.isalpha() and len(name) < 8]
    inputs = {
        f"{count} documents": texts[:count],
        f"{10 * count} documents": texts,
        **{f"{n} names in a sentence": [", ".join(islice(cycle(short), n))] for n in (140, 200)},
    }
    rows = [[name, *through_the_command(folder, own)] for name, own in inputs.items()]
    print_rows(["input", "seconds", "MB", "note"], rows)
    plain = [replace(own, sentences=None) for own in documents]
    strict = strict_score(Site.from_environment(), folder, plain)
    print(f"Strict micro-F1 from plain text: {strict:.4f}")
    crowded = [own for own in documents if len(own.entities) >= _CROWDED]
    against_the_peer(recli.load(folder, quiet=True), crowded, rounds)


if __name__ == "__main__":
    main()
