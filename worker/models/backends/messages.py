"""Sums over incoming edges, without a vector for each edge."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recli.worker.inputs.devices import upload
from recli.worker.inputs.receptive_field import Block


def on_device_of(reference: Tensor, array: np.ndarray) -> Tensor:
    """`array` as a tensor that can index `reference`, or be multiplied with it."""
    dtype = reference.dtype if array.dtype.kind == "f" else torch.int64
    return upload(array, reference.device, dtype)


def rows_of(table: Tensor, rows: np.ndarray) -> Tensor:
    return table.index_select(0, on_device_of(table, rows))


@dataclass(frozen=True)
class Terms:
    """The terms of each output node's sum. A source is a row of `table`."""

    table: Tensor
    source: np.ndarray
    target: np.ndarray
    type: np.ndarray
    weight: np.ndarray
    edges: np.ndarray  # how many edges the term adds or takes away


def terms_of(block: Block, nodes: Tensor, scales: np.ndarray | None = None) -> Terms:
    """A term for each edge. A clique needs two a node: the clique's sum, minus itself.

    `scales` weigh what each input node sends.
    """
    scales = np.ones(len(nodes)) if scales is None else scales
    ones, weights = np.ones(len(block.source)), scales[block.source]
    if block.clique_type is None:
        return Terms(nodes, block.source, block.target, block.type, weights, ones)
    lengths = np.bincount(block.clique)
    starts = np.cumsum(lengths) - lengths
    sums = sum_rows(nodes, np.arange(len(nodes)), starts, on_device_of(nodes, scales))
    clique = block.clique[block.outputs]
    every, minus = np.arange(len(clique)), np.full(len(clique), -1.0)
    return Terms(
        torch.cat([nodes, sums]),
        np.concatenate([block.source, len(nodes) + clique, block.outputs]),
        np.concatenate([block.target, every, every]),
        np.concatenate([block.type, np.full(2 * len(every), block.clique_type)]),
        np.concatenate([weights, -minus, -scales[block.outputs]]),
        np.concatenate([ones, lengths[clique], minus]),
    )


def sum_rows(table: Tensor, rows: np.ndarray, starts: np.ndarray, weights: Tensor) -> Tensor:
    """One weighted sum of `table[rows]` for each run of `rows` that begins at one of `starts`."""
    return functional.embedding_bag(
        on_device_of(table, rows),
        table,
        on_device_of(table, starts),
        mode="sum",
        per_sample_weights=weights,
    )


def largest_of_rows(table: Tensor, rows: np.ndarray, starts: np.ndarray) -> Tensor:
    """Likewise the maximum in each column. An empty run gives zeros."""
    places = on_device_of(table, rows), table, on_device_of(table, starts)
    return functional.embedding_bag(*places, mode="max")
