"""The shortest path between two entities, along edges either way."""

from dataclasses import dataclass

import numpy as np

from recli.worker.pipeline.knowledge.facts import Facts

_SEARCH_OVERHEAD = 300  # one entity's binary searches take as long as reading this many edges


@dataclass(frozen=True)
class _Frontier:
    """The entities at one distance from an end, sorted, each with its least connected way there."""

    entities: np.ndarray
    degrees: np.ndarray
    weights: np.ndarray  # the sum of `Facts.weight` on the way, its own included
    parents: np.ndarray
    previous: _Frontier | None = None

    def way_back(self, place: int) -> list[int]:
        rest = self.previous.way_back(self.parents[place]) if self.previous else []
        return [int(self.entities[place]), *rest]

    def expanded(self, facts: Facts) -> _Frontier:
        reached, parents = facts.neighbours(self.entities)
        order = np.lexsort((self.weights[parents], reached))
        reached, parents = reached[order], parents[order]
        is_new = np.diff(reached, prepend=-1) > 0
        earlier: _Frontier | None = self
        while earlier:
            is_new &= ~_among(reached, earlier.entities)[1]
            earlier = earlier.previous
        reached, parents = reached[is_new], parents[is_new]
        weights = self.weights[parents] + facts.weight(reached)
        return _Frontier(reached, facts.degree(reached), weights, parents, self)

    def cost_to_meet(self, other: _Frontier) -> int:
        return int(np.minimum(self.degrees, len(other.entities) + _SEARCH_OVERHEAD).sum())

    def meetings(self, other: _Frontier, facts: Facts) -> np.ndarray:
        """The places in both frontiers of the edges between them. A hub's row is only probed."""
        is_hub = self.degrees > len(other.entities) + _SEARCH_OVERHEAD
        small = np.flatnonzero(~is_hub)
        reached, owner = facts.neighbours(self.entities[small])
        places, is_met = _among(reached, other.entities)
        senders = small[owner[is_met]]
        found = [np.stack([senders, places[is_met]])]
        for hub in np.flatnonzero(is_hub):
            places = np.flatnonzero(facts.are_joined(self.entities[hub], other.entities))
            found.append(np.stack([np.full_like(places, hub), places]))
        return np.hstack(found)


def shortest_path(facts: Facts, start: int, end: int, most_hops: int) -> list[int]:
    """Its entities, or none. Of several, it is the one whose inner entities have fewest edges."""
    ends, zero = np.array([start, end]), np.zeros(1, dtype=np.int64)
    degrees = facts.degree(ends)
    if start == end or not degrees.all():
        return []
    sides = [_Frontier(ends[n : n + 1], degrees[n : n + 1], zero, zero) for n in range(2)]
    # One hop is a direct edge, and those are hidden.
    for _ in range(2, most_hops + 1):
        cheaper = int(sides[1].degrees.sum() < sides[0].degrees.sum())
        sides[cheaper] = sides[cheaper].expanded(facts)
        near, far = sides
        if not len(sides[cheaper].entities):
            break
        if near.cost_to_meet(far) <= far.cost_to_meet(near):
            here, there = near.meetings(far, facts)
        else:
            there, here = far.meetings(near, facts)
        if len(here):
            best = (near.weights[here] + far.weights[there]).argmin()
            return near.way_back(here[best])[::-1] + far.way_back(there[best])
    return []


def _among(values: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.searchsorted(ordered, values).clip(max=len(ordered) - 1)
    return places, ordered[places] == values
