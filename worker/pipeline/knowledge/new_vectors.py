"""A vector for an entity that RDF2Vec has not seen, from its neighbours that it has.

A film is not like the mean of its cast, so a ridge regression learns, on the entities that do have
vectors, how those follow from their neighbours' mean and the properties of their facts.
"""

from collections.abc import Sequence

import numpy as np

_RIDGE = 3.0


def describe(
    entity: int, facts: np.ndarray, known: np.ndarray, vectors: np.ndarray, properties: int
) -> np.ndarray | None:
    """`facts` are its own, and `known` the sorted entities of `vectors`. `None` if none is near."""
    head, property, tail = facts
    neighbours = np.unique(np.where(head == entity, tail, head))
    places = np.searchsorted(known, neighbours)
    if not len(near := places[places < np.searchsorted(known, neighbours, side="right")]):
        return None
    has = np.zeros(2 * properties + 1, dtype=np.float32)
    has[-1] = 1
    has[(2 * property + (tail == entity))[property >= 0]] = 1
    return np.concatenate([vectors[near].mean(0), has])


def fit(descriptions: Sequence[np.ndarray | None], vectors: np.ndarray) -> np.ndarray:
    """The matrix that takes a description to a vector. It is empty if there is nothing to learn."""
    usable = [row for row, description in enumerate(descriptions) if description is not None]
    if not usable:
        return np.empty((0, vectors.shape[1]), dtype=np.float32)
    inputs = np.array([descriptions[row] for row in usable], dtype=np.float64)
    gram = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1])
    moments = inputs.T @ vectors[usable]
    return np.linalg.solve(gram, moments).astype(np.float32)
