"""An exported model's knowledge of new pairs: its own facts, more of them, and a user's edits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from recli.shared.arrays import Artifact
from recli.shared.errors import InputError
from recli.shared.knowledge.compact import facts_in_memory
from recli.shared.knowledge.delimited import Triple
from recli.shared.knowledge.lookup import MISSING, Names
from recli.shared.knowledge.names import canonical_name, restates
from recli.worker.inputs.ragged import numbered, offsets_of
from recli.worker.pipeline.graphs.entity_nodes import FALLBACK, Knowledge
from recli.worker.pipeline.knowledge.carried import MOST_EDGES, read_knowledge
from recli.worker.pipeline.knowledge.facts import Facts
from recli.worker.pipeline.knowledge.links import link
from recli.worker.pipeline.knowledge.new_vectors import describe
from recli.worker.pipeline.knowledge.paths import shortest_path

Pair = tuple[str, str]


@dataclass(frozen=True)
class Edits:
    source: Artifact | None = None
    added: Sequence[Triple] = ()
    removed: Sequence[Triple] = ()

    def __bool__(self) -> bool:
        return bool(self.source or self.added or self.removed)

    @classmethod
    def of(cls, source: Artifact | None, *facts: Sequence[Sequence[str]]) -> Edits:
        """From the facts to add and to remove, as a user writes them."""
        if wrong := [f for own in facts for f in own if isinstance(f, str) or len(f) != 3]:
            raise InputError(f"{wrong[0]!r} is no fact. Give a list of (head, property, tail).")
        added, removed = (
            [(canonical_name(h), canonical_name(p), canonical_name(t)) for h, p, t in own]
            for own in facts
        )
        if alias := next((property for _, property, _ in added if restates(property)), None):
            remedy = "Add the entity's own facts."
            raise InputError(f"{alias} could carry a hidden fact back in. {remedy}")
        return cls(source, added, removed)


@dataclass(frozen=True)
class Known:
    """The knowledge of some examples, with a vector and a name for each of its nodes."""

    knowledge: Knowledge
    vectors: np.ndarray
    names: list[str]
    coverage: Counter[str]


@dataclass
class _Graph:
    stored: Artifact
    pairs: list[Pair]
    removed: Sequence[Triple]
    names: Names = field(init=False)
    facts: Facts = field(init=False)

    def __post_init__(self) -> None:
        self.names = Names(self.stored)
        pairs = self.names.numbers(name for pair in self.pairs for name in pair).reshape(-1, 2)
        self.facts = Facts(self.stored, pairs)
        for head, property, tail in self.removed:
            ends = self.names.number(head), self.names.number(tail)
            if MISSING not in ends and property in self.facts.properties:
                self.facts = self.facts.without(*ends, self.facts.properties.index(property))

    def has(self, fact: Triple) -> bool:
        ends = self.names.numbers(fact[::2])
        if MISSING in ends:
            return False
        found = self.facts.properties_from(*ends[:, None])[0]
        return any(self.facts.properties[number] == fact[1] for number in found)

    def near(
        self, pair: Pair, entities: Sequence[str], hops: int, weights: dict[str, float]
    ) -> set[Triple]:
        """The facts of `entities`, and of the pair's best path, but none that joins the pair."""
        ends = [self.names.number(name) for name in pair]
        facts = self.facts if MISSING in ends else self.facts.without(*ends)
        found = [
            facts.around(n, MOST_EDGES) for n in map(self.names.number, entities) if n != MISSING
        ]
        if hops and MISSING not in ends:
            path = shortest_path(facts, ends[0], ends[1], hops)
            found += [facts.between(a, np.array([b])) for a, b in pairwise(path)]
        triples = np.hstack([np.empty((3, 0), dtype=np.int64), *found])
        nodes = np.unique(triples[::2])
        name_of = {node: self.names.text(node) for node in nodes.tolist()}
        for name, weight in zip(name_of.values(), facts.weight(nodes).tolist(), strict=True):
            weights.setdefault(name, weight)
        return {(name_of[h], facts.properties[p], name_of[t]) for h, p, t in triples.T.tolist()}


class ModelKnowledge:
    """Each pair is looked up alone, so that a prediction does not depend on the other rows."""

    def __init__(self, folder: Path, hops: int, edits: Edits) -> None:
        carried, trained = read_knowledge(folder)
        self._vectors, self._map = trained.arrays["vectors"], trained.arrays["map"]
        self._row_of = {name: row for row, name in enumerate(trained.meta["entities"])}
        self._property_of = {name: n for n, name in enumerate(trained.meta["properties"])}
        self._hops = hops
        stored = [carried, edits.source, facts_in_memory(edits.added) if edits.added else None]
        self._graphs = [_Graph(g, trained.meta["pairs"], edits.removed) for g in stored if g]
        self._as_trained = (
            _Graph(carried, trained.meta["pairs"], ()) if edits.removed else self._graphs[0]
        )

    def absent(self, facts: Sequence[Triple]) -> list[Triple]:
        """Those that no graph has, even before anything is hidden or removed."""
        whole = [_Graph(graph.stored, [], ()) for graph in self._graphs]
        return [fact for fact in facts if not any(graph.has(fact) for graph in whole)]

    def learnt_from(self, pair: Pair) -> bool:
        """Whether the vectors were trained on a direct edge between the two."""
        carried = self._as_trained
        ends = carried.names.numbers(pair)
        return MISSING not in ends and bool(carried.facts.are_joined(ends[0], ends[1:])[0])

    def of(self, pairs: Sequence[Pair]) -> Known:
        looked_up = {pair: self._look_up(pair) for pair in dict.fromkeys(pairs)}
        names, vectors, edges = [], [np.zeros(self._vectors.shape[1], dtype=np.float32)], []
        rows, coverage = [], Counter[str]()
        for example, pair in enumerate(pairs):
            own, path = looked_up[pair]
            edges += [(example, *edge) for edge in path]
            coverage.update(examples=1, paths=bool(path))
            coverage.update(self._origin(*entity) for entity in own[:2])
            for name, vector in own:
                names.append(name)
                rows.append(FALLBACK if vector is None else len(vectors))
                vectors += [] if vector is None else [vector]
        properties, kinds = numbered(property for *_, property in edges)
        ends = np.array([edge[:3] for edge in edges], dtype=np.int64).reshape(-1, 3)
        offsets = offsets_of([len(looked_up[pair][0]) for pair in pairs])
        knowledge = Knowledge(
            offsets, np.array(rows), np.vstack([ends.T, kinds]), tuple(properties)
        )
        return Known(knowledge, np.stack(vectors), names, coverage)

    def _origin(self, name: str, vector: np.ndarray | None) -> str:
        if vector is None:
            return "missing"
        return "trained" if name in self._row_of else "inferred"

    def _look_up(
        self, pair: Pair
    ) -> tuple[list[tuple[str, np.ndarray | None]], list[tuple[int, int, str]]]:
        """The pair's nodes with their vectors, and its path's facts between those nodes."""
        inner: list[str] = []
        path: list[tuple[int, int, str]] = []
        if self._hops:  # a path may cross from one graph to another, so search them as one
            weights: dict[str, float] = {}
            near = set().union(*(g.near(pair, pair, self._hops, weights) for g in self._graphs))
            graph = facts_in_memory(near, weights)
            names = Names(graph)
            if MISSING not in (ends := names.numbers(pair)[None]):
                found = link(Facts(graph, ends), ends, self._hops)
                inner = [names.text(found.entities[row - 1]) for row in found.knowledge.rows[2:]]
                properties = found.knowledge.properties
                path = [(a, b, properties[p]) for _, a, b, p in found.knowledge.edges.T.tolist()]
        return [(name, self._vector(name, pair)) for name in (*pair, *inner)], path

    def _vector(self, name: str, pair: Pair) -> np.ndarray | None:
        if name in self._row_of:
            return self._vectors[self._row_of[name]]
        own = set().union(*(graph.near(pair, [name], 0, {}) for graph in self._graphs))
        itself, unknown = -2, -1

        def number(entity: str) -> int:
            return itself if entity == name else self._row_of.get(entity, unknown)

        facts = [(number(h), self._property_of.get(p, unknown), number(t)) for h, p, t in own]
        arguments = np.arange(len(self._vectors)), self._vectors, len(self._property_of)
        described = describe(itself, np.array(facts, dtype=np.int64).reshape(-1, 3).T, *arguments)
        if described is None:
            return None
        # Where no trained entity has a trained neighbour, there was no map to learn.
        return described @ self._map if len(self._map) else described[: self._vectors.shape[1]]
