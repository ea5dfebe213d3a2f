"""One side of the benchmark: reads a case from each line, and prints its measurements.

Usage: timer.py recli|PyG|pyg-lib FOLDER THREADS
"""

import json
import math
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch._dynamo  # optimisers import it on their first step
import torch_geometric
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.reference import ReferenceClassifier, listed_edges
from benchmarks.training_step.workload import FEATURES, LABELS, Case, read_graphs
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.models.backends.products import HAS_ONEDNN, segment_product
from recli.worker.training.trainer import Trainer, TrainingData

_BATCHES, _MOST_STEPS, _FEWEST_STEPS = 32, 128, 3
_RGAT_COPIES = 3  # of a matrix for each edge, at the peak of PyG's backward pass


def median_ms(step: Callable[[int], object], seconds: float = 3) -> float:
    """The first third, which allocates and compiles, is left out."""
    times: list[float] = []
    while len(times) < _FEWEST_STEPS or (len(times) < _MOST_STEPS and sum(times) < seconds):
        started = time.perf_counter()
        step(len(times) % _BATCHES)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[len(times) // 3 :])


def time_ours(case: Case, data: TrainingData, batches: list[np.ndarray]) -> dict[str, float]:
    trainer, device = Trainer(data, case.config, seed=0), data.features.device
    ms = median_ms(lambda number: trainer.step(batches[number]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = torch.cuda.max_memory_allocated() if device.type == "cuda" else peak

    def onednn_operations(values: torch.Size, weight: torch.Size, *_: object, **__: object) -> int:
        return 2 * math.prod(values) * weight[0]

    mapping = {torch.ops.mkldnn._linear_pointwise: onednn_operations} if HAS_ONEDNN else {}
    counted = Trainer(data, replace(case.config, optimiser="sgd"), seed=0)  # no compiled kernels
    with FlopCounterMode(display=False, custom_mapping=mapping) as counter:
        counted.step(batches[0])
    rows, matrix = torch.randn(1024, 768, device=device), torch.randn(768, 256, device=device)
    if device.type == "cuda":
        rows = rows.repeat(64, 1)  # enough to fill it
    at_best = median_ms(lambda _: segment_product(rows, [len(rows)], matrix), seconds=0.1)
    limit = at_best * counter.get_total_flops() / (2 * len(rows) * matrix.numel())
    return {"ms": ms, "limit": limit, "megabytes": peak / 1e6}


def time_pyg(case: Case, data: TrainingData, batches: list[np.ndarray]) -> dict[str, float]:
    config, device = case.config, data.features.device
    graphs = data.graphs.switched(**config.switches)
    ready = []
    for batch in batches:
        tokens, edges = listed_edges(graphs, batch)
        entities = torch.from_numpy(np.searchsorted(tokens.numpy(), graphs.entities[batch]))
        labels = torch.from_numpy(data.train_labels[batch])
        parts = (data.features.gather(tokens.numpy()), edges, entities, labels)
        ready.append([part.to(device) for part in parts])
    copied = max(edges.shape[1] for _, edges, *_ in ready) * case.width * config.hidden * 4
    if case.layer == "rgat" and _RGAT_COPIES * copied > 0.8 * memory_of(device):
        return {"gigabytes": copied // 1e9}

    model = ReferenceClassifier(
        case.layer, graphs.graph, case.width, config.hidden, LABELS, config.dropout
    )
    optimiser = torch.optim.AdamW(model.to(device).parameters(), config.lr, fused=True)

    def step(number: int) -> None:
        *inputs, labels = ready[number]
        functional.cross_entropy(model(*inputs), labels).backward()
        optimiser.step()
        optimiser.zero_grad()

    return {"ms": median_ms(step)}


def memory_of(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[1]
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@cache
def random_vectors(width: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((50_000, width), dtype=np.float32)


def measure(case: Case, side: str, folder: Path, threads: int) -> dict[str, float]:
    torch.set_num_threads(threads)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    graphs, random = read_graphs(folder, case.graph), np.random.default_rng(0)
    vectors, every = random_vectors(case.width), np.arange(len(graphs.spans))
    features = FeatureTable([TokenVectors(vectors, graphs.rows % len(vectors))], device)
    labels = random.integers(LABELS, size=len(every))
    batches = list(np.sort(random.permutation(every).reshape(_BATCHES, case.config.batch_size)))
    data = TrainingData(features, graphs, every, labels, every, score_dev=lambda _: 0)
    return (time_ours if side == "recli" else time_pyg)(case, data, batches)


def main(side: str, folder: str, threads: str) -> None:
    if side == "pyg-lib":
        assert torch_geometric.typing.WITH_SEGMM, "pyg-lib did not load"
        torch_geometric.backend.use_segment_matmul = True
    for width, _ in FEATURES.values():
        random_vectors(width)
    versions = f"torch {torch.__version__}, PyG {torch_geometric.__version__}"
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    print(f"{versions}, {device}, {threads} thread(s)")
    sys.stdout.flush()
    for line in sys.stdin:
        case = (Case(*json.loads(line)), side, Path(folder), int(threads))
        if torch.cuda.is_available():  # CUDA does not survive a fork, and counts its own memory
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
            print(json.dumps(measure(*case)), flush=True)
            continue
        # A process for each case, so that its peak memory is its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            found = pool.submit(measure, *case)
        print(json.dumps(found.result()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
