"""A stored knowledge graph, seen without the facts that would give a dataset's answers away."""

import copy

import numpy as np

from recli.shared.arrays import Artifact
from recli.shared.knowledge.lookup import MISSING
from recli.worker.inputs.ragged import expand

OUT, IN = 0, 1


class Facts:
    """Row `2 * entity + OUT` lists the tails of an entity's facts, and `+ IN` the heads, sorted.

    Walks and paths can reach edges only through this class, which needs the dataset's pairs to
    be made. It numbers the edges that are left, so that the mapped arrays are never copied.
    """

    def __init__(self, graph: Artifact, pairs: np.ndarray) -> None:
        """Every edge between the two entities of a pair is hidden, both ways."""
        self.properties: list[str] = graph.meta["properties"]
        self._first, self._neighbour = graph.arrays["first"], graph.arrays["neighbour"]
        self._property = graph.arrays["property"]
        self.entities = len(self._first) // 2
        self._weights = graph.arrays.get("weights")
        self._hide(self._joining(pairs))

    def without(self, head: int, tail: int, property: int | None = None) -> Facts:
        """Hiding one more fact, or with no property all that join the two."""
        stored = self._joining(np.array([[head, tail]]))
        if property is not None:
            rows = np.array([2 * head + OUT, 2 * tail + IN])
            stored = self._stored(rows, np.array([tail, head]))[0]
            stored = stored[self._property[stored] == property]
        fewer = copy.copy(self)
        if len(stored):
            fewer._hide(np.concatenate([self._hidden, stored]))
        return fewer

    def start(self, rows: np.ndarray) -> np.ndarray:
        """The number of each row's first edge."""
        return self._first[rows] - np.searchsorted(self._hidden, self._first[rows])

    def degree(self, entities: np.ndarray) -> np.ndarray:
        return self.start(2 * entities + 2) - self.start(2 * entities)

    def weight(self, entities: np.ndarray) -> np.ndarray:
        """The degree, and a fraction that breaks ties. A part of a graph brings the whole one's."""
        if self._weights is not None:
            return self._weights[entities]
        return self.degree(entities) + entities / (4 * self.entities)

    def around(self, entity: int, most: int) -> np.ndarray:
        """Up to `most` of its facts, as rows of head, property and tail. Its own come first."""
        first, incoming, end = self.start(2 * entity + np.arange(3))
        edges = np.arange(first, min(end, first + most))
        other, property = self.follow(edges)
        is_head = edges < incoming
        return np.stack(
            [np.where(is_head, entity, other), property, np.where(is_head, other, entity)]
        )

    def between(self, entity: int, others: np.ndarray) -> np.ndarray:
        """Its facts with any of `others`, in the same form."""
        own = np.full_like(others, entity)
        heads, tails = np.concatenate([own, others]), np.concatenate([others, own])
        property, pair = self.properties_from(heads, tails)
        return np.stack([heads[pair], property, tails[pair]])

    def follow(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The neighbour and the property of each of these edge numbers."""
        stored = edges + np.searchsorted(self._visible_before, edges, side="right")
        return self._neighbour[stored].astype(np.int64), self._property[stored]

    def neighbours(self, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each edge's other end, and the place in `entities` of its own."""
        starts = self.start(2 * entities)
        edges, owner = expand(starts, self.start(2 * entities + 2) - starts)
        return self.follow(edges)[0], owner

    def are_joined(self, entity: int, others: np.ndarray) -> np.ndarray:
        """By binary search, so that a hub's edges are not read."""
        joined = np.zeros(len(others), dtype=bool)
        for row in (2 * entity + OUT, 2 * entity + IN):
            start, end = self._first[row : row + 2]
            # With another integer type, NumPy would convert the whole row first.
            places = start + np.searchsorted(self._neighbour[start:end], others.astype(np.int32))
            is_there = self._neighbour[places.clip(max=len(self._neighbour) - 1)] == others
            joined |= (places < end) & is_there & ~self._is_hidden(places)
        return joined

    def properties_from(
        self, heads: np.ndarray, tails: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The property of each fact from a head to its tail, and the place of that pair."""
        stored, pair = self._stored(2 * heads + OUT, tails)
        is_visible = ~self._is_hidden(stored)
        return self._property[stored[is_visible]], pair[is_visible]

    def _hide(self, stored: np.ndarray) -> None:
        self._hidden = np.unique(stored)
        self._visible_before = self._hidden - np.arange(len(self._hidden))
        self.removed = len(self._hidden) // 2  # each fact is in two rows

    def _joining(self, pairs: np.ndarray) -> np.ndarray:
        one, other = np.unique(np.sort(pairs[(pairs != MISSING).all(1)]), axis=0).T
        rows = np.concatenate([2 * one + OUT, 2 * one + IN, 2 * other + OUT, 2 * other + IN])
        return self._stored(rows, np.concatenate([other, other, one, one]))[0]

    def _is_hidden(self, stored: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._hidden, stored) < np.searchsorted(self._hidden, stored + 1)

    def _stored(self, rows: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each row lists its neighbour, hidden or not."""
        starts, ends = (self._lower_bound(rows, value) for value in (neighbours, neighbours + 1))
        return expand(starts, ends - starts)

    def _lower_bound(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        low, high = self._first[rows], self._first[rows + 1]
        while len(searching := np.flatnonzero(low < high)):
            middle = (low[searching] + high[searching]) // 2
            is_before = self._neighbour[middle] < values[searching]
            low[searching[is_before]] = middle[is_before] + 1
            high[searching[~is_before]] = middle[~is_before]
        return low
