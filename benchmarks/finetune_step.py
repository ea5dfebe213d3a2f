"""Times a step of `finetune` beside transformers', on the GPU if there is one.

    python -m benchmarks.finetune_step    # needs only torch, NumPy and transformers

Both train the upper eight layers of an encoder of BERT-base's shape, in bfloat16, with dropout,
clipping and fused AdamW. The weights are random, and the sentences generated, of SemEval's length.
transformers gets batches of like length, ready on the device. recli gets random ones, and marks
and tokenises them inside the timed step.
"""

import argparse
import copy
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from transformers import BertConfig, BertModel

from benchmarks.timing import job_environment
from recli.shared.specs.finetune import FinetuneConfig
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import FeatureTable, TokenVectors
from recli.worker.inputs.generated import random_parses
from recli.worker.inputs.pieces import Pretrained
from recli.worker.models.finetune.marking import Marker
from recli.worker.pipeline.graphs.building import build_graph
from recli.worker.selftest.cases import small_encoder
from recli.worker.training.trainer import Trainer, TrainingData

_LABELS = 19

Epoch = Callable[[], object]


def workload(examples: int, mean_length: int, device: torch.device) -> TrainingData:
    random, every = np.random.default_rng(0), np.arange(examples)
    parses = random_parses(4 + random.gamma(4, (mean_length - 4) / 4, examples).astype(int), random)
    graphs = ExampleGraphs.of(parses, build_graph("none", parses))
    base = Pretrained.of(BertModel(BertConfig(), False), small_encoder(4).tokenizer)
    zeros = TokenVectors(np.zeros((1, 768), np.float32), np.zeros(len(parses.words), int))
    return TrainingData(
        FeatureTable([zeros], device),
        replace(graphs, passages=parses.passages()),
        *(every, every % _LABELS, every[:0], lambda _: 0.0),
        lambda: copy.deepcopy(base),
    )


def ours(data: TrainingData, config: FinetuneConfig) -> Epoch:
    """Without `prepare`, so that the frozen layers run in every step, as the peer's do."""
    trainer, random = Trainer(data, config, seed=0), np.random.default_rng(0)
    trainer.model.train()

    def epoch() -> None:
        for batch in random.permutation(data.train).reshape(-1, config.batch_size):
            trainer.step(np.sort(batch))

    return epoch


def peer(data: TrainingData, config: FinetuneConfig) -> Epoch:
    assert data.encoder
    pretrained, device = data.encoder(), data.features.device
    marker, passages, ready = Marker(pretrained, "inline"), data.graphs.passages, []
    order, lengths = marker.arranged(passages)
    for batch in order[np.argsort(lengths)].reshape(-1, config.batch_size):
        marked = [marker.mark([passages[number]]) for number in batch.tolist()]
        rows = [torch.from_numpy(passes.ids) for passes, _ in marked]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        openings = torch.from_numpy(np.stack([reading.openings for _, (reading,) in marked]))
        labels = torch.from_numpy(data.train_labels[batch])
        ready.append([own.to(device) for own in (ids, (ids > 0).long(), openings, labels)])
    encoder = pretrained.model.to(device).train().requires_grad_(False)
    upper = encoder.encoder.layer[-config.layers_to_train(len(encoder.encoder.layer)) :]
    head = nn.Linear(2 * 768, _LABELS, device=device)
    weights = [*upper.requires_grad_(True).parameters(), *head.parameters()]
    optimiser = torch.optim.AdamW(weights, config.lr, fused=True)
    examples = torch.arange(config.batch_size, device=device)[:, None]

    def epoch() -> None:
        for ids, mask, openings, labels in ready:
            with torch.autocast(device.type, torch.bfloat16):
                states = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
                loss = functional.cross_entropy(head(states[examples, openings].flatten(1)), labels)
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 1)
            optimiser.step()
            optimiser.zero_grad()

    return epoch


def seconds_of(epoch: Epoch) -> float:
    started = time.perf_counter()
    epoch()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def main() -> None:
    on_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16])
    parser.add_argument("--lengths", type=int, nargs="+", default=[19], help="mean, in words")
    parser.add_argument("--steps", type=int, default=100 if on_gpu else 12, help="in each round")
    parser.add_argument("--rounds", type=int, default=3, help="after one that sets things up")
    options = parser.parse_args()
    torch.set_num_threads(1)
    device = torch.device("cuda" if on_gpu else "cpu")
    print(f"torch {torch.__version__}, {torch.cuda.get_device_name() if on_gpu else 'one thread'}")
    print("\n| Batch | Words | recli, ms | transformers, ms | Times faster | Over the rounds |")
    print("| --- " * 6 + "|")
    for size in options.batch_sizes:
        for length in options.lengths:
            data = workload(size * options.steps, length, device)
            sides = [side(data, FinetuneConfig(batch_size=size)) for side in (ours, peer)]
            rounds = [[seconds_of(side) for side in sides] for _ in range(1 + options.rounds)][1:]
            own, other = 1000 * np.median(rounds, 0) / options.steps
            ratios = [theirs / mine for mine, theirs in rounds]
            figures = f"{own:.1f} | {other:.1f} | {statistics.median(ratios):.2f}"
            print(f"| {size} | {length} | {figures} | {min(ratios):.2f} to {max(ratios):.2f} |")


if __name__ == "__main__":
    if (environment := job_environment()) != os.environ:  # malloc reads its variables at the start
        os.execve(sys.executable, sys.orig_argv, environment)
    main()
