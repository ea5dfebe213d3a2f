"""The model `bow`: a linear classifier on the TF-IDF of words, by where they stand."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any
from zlib import crc32

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from recli.shared.specs.models import BowConfig
from recli.worker.inputs.batches import Batch, Reach
from recli.worker.inputs.parses import Passage
from recli.worker.inputs.ragged import offsets_of
from recli.worker.models.network import Network, Shape

_BESIDE = 2  # words before the first mention, and after the second
_STEM = 5  # letters
_MOST_WEIGHTS = 20_000_000


class BowNetwork(Network):
    reach = Reach.ENTITY_TOKENS
    terms: Tensor  # their hashes, ascending
    idf: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, config: BowConfig, shape: Shape) -> None:
        super().__init__(config)
        self.register_buffer("terms", torch.zeros(1, dtype=torch.int64))
        self.register_buffer("idf", torch.zeros(1))
        self.register_buffer("weight", torch.zeros(1, shape.labels))
        self.register_buffer("bias", torch.zeros(shape.labels))
        self.register_load_state_dict_pre_hook(_with_as_many_terms)

    def forward(self, batch: Batch) -> tuple[Tensor, float]:
        vectors = self.vectors(counts_of(batch.passages))
        scores = torch.from_numpy(vectors @ self.weight.numpy(force=True))
        return scores.to(self.bias) + self.bias, 0

    def learn_terms(self, counts: sparse.csr_array) -> None:
        """Of very many, it keeps the commonest."""
        terms, examples = np.unique(counts.indices, return_counts=True)
        kept = np.sort(np.argsort(-examples, kind="stable")[: _MOST_WEIGHTS // len(self.bias)])
        self.terms = torch.from_numpy(terms[kept])
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + examples[kept]))
        self.idf = torch.from_numpy(idf).float()

    def vectors(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Of length 1, with a column for each known term."""
        terms = self.terms.numpy(force=True)
        columns = np.searchsorted(terms, counts.indices).clip(max=len(terms) - 1)
        values = (1 + np.log(counts.data)) * self.idf.numpy(force=True)[columns]
        values *= terms[columns] == counts.indices
        sizes = np.diff(counts.indptr)
        lengths = np.sqrt(np.add.reduceat(values**2, counts.indptr[:-1])).clip(min=1)
        places = columns.astype(np.int32), counts.indptr.astype(np.int32)  # as LIBLINEAR needs
        scaled = (values / np.repeat(lengths, sizes)).astype(np.float32)
        return sparse.csr_array((scaled, *places), (len(sizes), len(terms)))

    @property
    def typed(self) -> bool:
        return False


def counts_of(passages: Sequence[Passage]) -> sparse.csr_array:
    """A column for each term's hash."""
    hashes, counts = [], []
    for passage in passages:
        own = Counter(crc32(term.encode()) for term in _terms(passage))
        hashes.append(np.fromiter(own, np.int64))
        counts.append(np.fromiter(own.values(), np.float32))
    parts = np.concatenate(counts), np.concatenate(hashes), offsets_of(list(map(len, hashes)))
    return sparse.csr_array(parts, (len(passages), 1 << 32))


def _terms(passage: Passage) -> Iterator[str]:
    words, (first, second) = [word.lower() for word in passage.text.words], sorted(passage.spans)
    order = "forward" if first == passage.spans[0] else "backward"
    between = words[first[1] : second[0]]
    yield from (order, f"{order} distance {len(between).bit_length()}", f"types {passage.types}")
    yield from (f"word {word}" for word in words)
    for role, (start, end) in enumerate(passage.spans):
        yield f"type {role} {passage.types[role]}"
        for word in words[start:end]:
            yield from (f"mention {role} {word}", f"ending {role} {word[-3:]}", f"either {word}")
    for word in between:
        yield from (f"between {word}", f"{order} {word}", f"{order} stem {word[:_STEM]}")
    yield from (f"{order} {a} {b}" for a, b in pairwise(chain(["<"], between, [">"])))
    yield from (f"before {word}" for word in words[max(first[0] - _BESIDE, 0) : first[0]])
    yield from (f"after {word}" for word in words[second[1] : second[1] + _BESIDE])


def _with_as_many_terms(network: BowNetwork, state: dict[str, Tensor], *_: Any) -> None:
    for name in ("terms", "idf", "weight"):
        own = getattr(network, name)
        setattr(network, name, own.new_empty(len(state.get("terms", own)), *own.shape[1:]))
