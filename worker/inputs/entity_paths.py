"""Path-centred pruning (Zhang, Qi and Manning 2018), for any graph and all sentences at once."""

import numpy as np

from recli.worker.inputs.graph import Graph
from recli.worker.inputs.ragged import expand, offsets_of, select

_FAR = 1 << 29


class EntityPaths:
    """The shortest paths between each sentence's two mentions, along listed edges either way."""

    def __init__(self, graph: Graph, offsets: np.ndarray, spans: np.ndarray) -> None:
        ends = np.concatenate([graph.edges[0], graph.edges[1]])
        self._neighbours = np.concatenate([graph.edges[1], graph.edges[0]])[np.argsort(ends)]
        self._first = offsets_of(np.bincount(ends, minlength=offsets[-1]))
        self._lengths = np.diff(offsets)
        mentions = [expand(span[:, 0], span[:, 1] - span[:, 0])[0] for span in spans.swapaxes(0, 1)]
        through = self._distances(mentions[0]) + self._distances(mentions[1])
        shortest = np.minimum.reduceat(through, offsets[:-1])
        self.is_joined = shortest < _FAR
        on_path = np.flatnonzero(through == np.repeat(shortest, self._lengths))
        self._centre = np.concatenate([on_path, *mentions])

    def within(self, steps: int) -> np.ndarray:
        """Whether each token is kept. A sentence with no path keeps them all."""
        near = self._distances(self._centre, steps) <= steps
        return near | np.repeat(~self.is_joined, self._lengths)

    def _distances(self, frontier: np.ndarray, limit: int = _FAR) -> np.ndarray:
        distances = np.full(len(self._first) - 1, _FAR, dtype=np.int32)
        steps = 0
        while len(frontier) and steps <= limit:
            distances[frontier] = steps
            reached = self._neighbours[select(self._first, frontier)[0]]
            frontier, steps = np.unique(reached[distances[reached] == _FAR]), steps + 1
        return distances
