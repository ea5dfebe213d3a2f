"""Trains the graph parser on a bank of graphs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recli.worker.inputs.devices import whole_float32
from recli.worker.inputs.features import FeatureTable
from recli.worker.inputs.graph import Graph
from recli.worker.inputs.ragged import owner_of, select, similar_lengths
from recli.worker.models.backends.messages import on_device_of
from recli.worker.models.edge_network import EdgeNetwork
from recli.worker.pipeline.parse.edge_parser import find_edges
from recli.worker.training.loop import TrainingLoop, rise_and_fall

_TOKENS_PER_STEP = 600
_FEWEST_STEPS = 10  # in an epoch, so that a small bank gets smaller batches
_LEARNING_RATE = 3e-3
_PREDICATE_WEIGHT = 2  # a missed predicate loses all of its edges


@dataclass(frozen=True)
class Bank:
    features: FeatureTable
    offsets: np.ndarray
    gold: Graph
    splits: Mapping[str, np.ndarray]  # sentence numbers


class EdgeTrainer(TrainingLoop[None]):
    model: EdgeNetwork

    def __init__(self, bank: Bank, epochs: int, seed: int) -> None:
        super().__init__(epochs, seed, bank.features.device)
        self._bank, self._lengths = bank, np.diff(bank.offsets)
        self.model = EdgeNetwork(bank.features.width, len(bank.gold.types)).to(self._device)
        self._optimiser = torch.optim.AdamW(
            self.model.parameters(), _LEARNING_RATE, betas=(0.9, 0.98), weight_decay=0.1, fused=True
        )
        lengths = self._lengths[bank.splits["train"]]
        self._batch_size = min(_TOKENS_PER_STEP, int(lengths.sum()) // _FEWEST_STEPS + 1)
        self._steps = epochs * len(similar_lengths(lengths, self._batch_size))
        # Two tokens have one label to learn, even if the bank joins them twice.
        self._pairs, first = np.unique(self._pair(*bank.gold.edges[:2]), return_index=True)
        self._classes = bank.gold.edges[2, first].astype(np.int64) + 1
        self._is_predicate = np.bincount(bank.gold.edges[0], minlength=bank.offsets[-1]) > 0

    def scores(self, split: str) -> dict[str, float]:
        """Over labelled edges, with the predicates that the parser finds itself."""
        bank, sentences = self._bank, self._bank.splits[split]
        graph = find_edges(
            self.model.eval(), bank.gold.types, bank.features, bank.offsets, sentences
        )
        own = np.isin(owner_of(bank.offsets, bank.gold.edges[0]), sentences)
        found, gold = ({*map(tuple, e.T.tolist())} for e in (graph.edges, bank.gold.edges[:, own]))
        right = len(found & gold)
        return {
            "precision": right / max(len(found), 1),
            "recall": right / max(len(gold), 1),
            "f1": 2 * right / max(len(found) + len(gold), 1),
        }

    def _score_dev(self) -> tuple[float, None]:
        return self.scores("dev")["f1"], None

    def _train_epoch(self) -> float:
        shuffled = self._random.permutation(self._bank.splits["train"])
        batches = similar_lengths(self._lengths[shuffled], self._batch_size)
        losses = (
            self._update(shuffled[batches[n]]) for n in self._random.permutation(len(batches))
        )
        return float(sum(losses)) / int(self._lengths[shuffled].sum())

    @whole_float32()
    def _update(self, sentences: np.ndarray) -> Tensor:
        tokens, lengths = select(self._bank.offsets, sentences)[0], self._lengths[sentences]
        states, logits = self.model.read(self._bank.features.gather(tokens), lengths)
        is_predicate = self._is_predicate[tokens]
        loss = _PREDICATE_WEIGHT * functional.binary_cross_entropy_with_logits(
            logits, on_device_of(logits, is_predicate.astype(np.float32)), reduction="sum"
        )
        if is_predicate.any():
            predicates = np.flatnonzero(is_predicate)
            source, target, logits = self.model.label_tokens(states, lengths, predicates)
            pairs = self._pair(tokens[source], tokens[target])
            place = np.searchsorted(self._pairs, pairs).clip(max=len(self._pairs) - 1)
            classes = on_device_of(logits, self._classes[place] * (self._pairs[place] == pairs))
            loss = loss + functional.cross_entropy(logits, classes, reduction="sum")
        (loss / self._batch_size).backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1, foreach=True)
        self._begin_step(rise_and_fall(self._step, self._steps, warm_up_share=0.05))
        self._update_weights()
        return loss.detach()

    def _pair(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return source.astype(np.int64) * self._bank.offsets[-1] + target
