"""Times an R-GCN training step on SemEval's graphs, beside PyTorch Geometric's `RGCNConv`.

    ./in-venv --dev python -m benchmarks.training_step

Both sides get the same batches, dropout and fused AdamW. Ours also assembles its batch inside
the timed step; PyG's batches are ready beforehand. The features are random, at BERT's width.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable

import click
import numpy as np
import torch
import torch_geometric
from torch.nn import functional

from benchmarks.reference import ReferenceClassifier, listed_edges
from cli.formats import print_rows
from orchestrator.defaults import default_settings
from shared.datasets.dataset import load_dataset
from shared.downloads.parsers import ENGLISH, fetch_parser
from shared.hyperparameters import Hyperparameters
from shared.settings import Settings
from worker.forking import JOB_ENVIRONMENT
from worker.graphs.examples import ExampleGraphs
from worker.graphs.graph import build_graph
from worker.parsing.spacy_parser import SpacyParser
from worker.training.features import FeatureTable, TokenVectors
from worker.training.trainer import Trainer, TrainingData

WIDTH, LABELS = 768, 19


def median_ms(step: Callable[[int], object], steps: int) -> float:
    """The first step, which allocates, is left out."""
    times = []
    for number in range(steps + 1):
        started = time.perf_counter()
        step(number)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[1:])


def time_pyg(
    data: TrainingData, settings: Hyperparameters, batches: list[np.ndarray], steps: int
) -> float:
    graphs = data.graphs.switched(reverse_edges=True, self_loops=True, edge_labels=True)
    device = data.features.device
    model = ReferenceClassifier(
        "rgcn", graphs.graph, WIDTH, settings.hidden, LABELS, settings.dropout
    )
    optimiser = torch.optim.AdamW(model.to(device).parameters(), settings.lr, fused=True)
    ready = []
    for batch in batches[: steps + 1]:
        tokens, edges = listed_edges(graphs, batch)
        entities = torch.from_numpy(np.searchsorted(tokens.numpy(), graphs.entities[batch]))
        labels = torch.from_numpy(data.train_labels[batch])
        parts = (data.features.gather(tokens.numpy()), edges, entities, labels)
        ready.append([part.to(device) for part in parts])

    def step(number: int) -> None:
        *inputs, labels = ready[number]
        functional.cross_entropy(model(*inputs), labels).backward()
        optimiser.step()
        optimiser.zero_grad()

    return median_ms(step, steps)


def time_ours(data: TrainingData, settings: Hyperparameters, batches: list[np.ndarray]) -> float:
    trainer = Trainer(data, settings, seed=0)
    return median_ms(lambda number: trainer.step(batches[number]), len(batches) - 1)


@click.command()
@click.option("--dataset", default="semeval")
@click.option("--threads", default=1)
@click.option("--peer-steps", default=8)
def main(dataset: str, threads: int, peer_steps: int) -> None:
    torch.set_num_threads(threads)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    environment = Settings.from_environment()
    loaded = load_dataset(dataset, 0, environment)
    examples = [e for e in loaded.examples if e.split == "train"]
    parses = SpacyParser(fetch_parser(ENGLISH, environment)).parse([e.sentence for e in examples])
    random = np.random.default_rng(0)
    vectors = random.standard_normal((len(parses.words), WIDTH), dtype=np.float32)
    features = FeatureTable([TokenVectors(vectors, np.arange(len(vectors)))], device)
    settings = Hyperparameters.among(default_settings("gnn", None, "bert", loaded, {}))
    every, size = np.arange(len(examples)), settings.batch_size
    batches = [np.sort(random.choice(every, size, replace=False)) for _ in range(100)]
    labels = random.integers(LABELS, size=len(examples))

    rows = []
    for name in ("syn", "fully+syn"):
        graphs = ExampleGraphs.of(parses, build_graph(name, parses))
        data = TrainingData(features, graphs, every, labels, every, score_dev=lambda _: 0)
        ours, peer = (
            time_ours(data, settings, batches),
            time_pyg(data, settings, batches, peer_steps),
        )
        rows.append([name, f"{ours:.1f}", f"{peer:.0f}", f"{peer / ours:.0f}"])
    versions = f"torch {torch.__version__}, PyG {torch_geometric.__version__}"
    click.echo(f"{versions}, {device}, {threads} thread(s), batch {size}, hidden {settings.hidden}")
    print_rows(["graph", "recli ms", "PyG ms", "times faster"], rows)


if __name__ == "__main__":
    if JOB_ENVIRONMENT.items() - os.environ.items():  # the allocator reads it only at start-up
        os.execve(sys.executable, sys.orig_argv, {**os.environ, **JOB_ENVIRONMENT})
    main()
