"""Why a model said what it did, measured by taking things away.

An ensemble adds up its members' logits, so it also adds up what each member loses.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from recli.shared.calibration import probabilities_of
from recli.worker.inference.classifier import Classifier, Ensemble
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import TokenVectors
from recli.worker.pipeline.steps import Prepared

_SHOWN = 10
_NODES_AT_ONCE = 20_000


class _Edge(NamedTuple):
    graph: str
    source: str
    type: str
    target: str
    tokens: tuple[int, ...] = ()  # which tells apart the edges of a word that repeats


class _Word(NamedTuple):
    word: str
    token: int


def explain(
    model: Ensemble, prepared: Sequence[Prepared], example: int, label: int
) -> dict[str, Any]:
    """Each figure is a change in the chance of `label`."""
    probes = [
        _Probe(*own, example) for own in zip(model.members, model.weights, prepared, strict=True)
    ]

    def chance(logits: np.ndarray) -> float:
        return float(probabilities_of(logits[None])[0, label])

    whole = np.sum([probe.whole for probe in probes], 0)
    changed: dict[_Edge | _Word, np.ndarray] = defaultdict(whole.copy)
    for probe in probes:
        for part, logits in probe.without_each_part():
            changed[part] += logits - probe.whole
    effects = {part: chance(whole) - chance(logits) for part, logits in changed.items()}
    found: dict[str, list[dict[str, Any]]] = {"edges": [], "facts": []}
    found |= {"words": []} if any(isinstance(part, _Word) for part in effects) else {}
    for part in sorted(effects, key=lambda own: -abs(effects[own])):
        kind = "words" if isinstance(part, _Word) else "facts" if part.graph == "fact" else "edges"
        if abs(effects[part]) > 1e-6 and len(found[kind]) < _SHOWN:
            about = {name: value for name, value in part._asdict().items() if name != "tokens"}
            found[kind].append(about | {"effect": round(effects[part], 4)})

    sources = ["words", "sentence_graph"] + ["knowledge_graph"] * any(p.has_facts for p in probes)
    shares = _shapley(sources, lambda some: chance(np.sum([p.given(some) for p in probes], 0)))
    return {"contributions": shares, **found}


class _Probe:
    """One member's logits for one example, with parts of it taken away."""

    def __init__(self, member: Classifier, weight: float, prepared: Prepared, example: int) -> None:
        own, start = prepared.graphs.copies(example, 1), prepared.graphs.offsets[example]
        self._names = prepared.names[start : start + len(own.rows)]
        # Its own vectors, and a last row of zeros for those that are taken away.
        zeros = np.zeros_like(prepared.vectors[0].vectors[0])
        table = np.vstack([*_vectors(prepared, own.rows), zeros])
        self._vectors = [TokenVectors(table, np.arange(len(table)))]
        self._own = replace(own, rows=np.arange(len(own.rows)))
        self._member, self._weight, self.has_facts = member, weight, not own.is_token.all()
        self._at_once = max(_NODES_AT_ONCE // max(len(own.rows), own.graph.edges.shape[1] // 4), 1)
        self.whole = self._logits(self._own)[0]

    def without_each_part(self) -> Iterator[tuple[_Edge | _Word, np.ndarray]]:
        yield from self._without_each_edge()
        yield from self._without_each_word()

    def _without_each_edge(self) -> Iterator[tuple[_Edge, np.ndarray]]:
        """An edge's reverse goes with it, because reverses are added later."""
        own, graph, count = self._own, self._own.graph, self._own.graph.edges.shape[1]
        for first in range(0, count, self._at_once):
            removed = np.arange(first, min(first + self._at_once, count))
            copies = own.copies(0, len(removed))
            kept = np.delete(copies.graph.edges, np.arange(len(removed)) * count + removed, axis=1)
            logits = self._logits(replace(copies, graph=replace(copies.graph, edges=kept)))
            for (*ends, kind), row in zip(graph.edges[:, removed].T.tolist(), logits, strict=True):
                (part, _, name), names = graph.types[kind].partition(":"), self._names
                tokens = tuple(end for end in ends if own.is_token[end])
                yield _Edge(part, names[ends[0]], name, names[ends[1]], tokens), row
        if graph.clique_type is not None:
            without = replace(own, graph=replace(graph, clique_type=None))
            yield (
                _Edge("fully", "every token", "all edges", "every other"),
                self._logits(without)[0],
            )

    def _without_each_word(self) -> Iterator[tuple[_Word, np.ndarray]]:
        """Only a model that reads text has them."""
        for passage in self._own.passages:
            words = passage.text.words
            for first in range(0, len(words), self._at_once):
                tokens = range(first, min(first + self._at_once, len(words)))
                hidden = [passage.hiding([token]) for token in tokens]
                logits = self._logits(replace(self._own.copies(0, len(hidden)), passages=hidden))
                yield from zip((_Word(words[n], n) for n in tokens), logits, strict=True)

    def given(self, present: frozenset[str]) -> np.ndarray:
        own, graph, nodes = self._own, self._own.graph, len(self._own.rows)
        has_words, has_edges, has_facts = (
            name in present for name in ("words", "sentence_graph", "knowledge_graph")
        )
        from_token = own.is_token[graph.edges[0]]
        is_kept = np.where(from_token, has_edges, has_facts)
        edges = graph.edges[:, is_kept]
        kept = replace(graph, edges=edges, clique_type=graph.clique_type if has_edges else None)
        rows = np.where(np.where(own.is_token, has_words, has_facts), own.rows, nodes)
        passages = [text.hiding(range(0 if has_words else nodes)) for text in own.passages]
        return self._logits(replace(own, graph=kept, rows=rows, passages=passages))[0]

    def _logits(self, graphs: ExampleGraphs) -> np.ndarray:
        return self._weight * self._member.logits(graphs, self._vectors)


def _vectors(prepared: Prepared, rows: np.ndarray) -> Sequence[np.ndarray]:
    tokens, *entities = prepared.vectors
    count = len(tokens.rows)
    return [
        tokens.vectors[tokens.rows[row]] if row < count else entities[0].vectors[row - count]
        for row in rows.tolist()
    ]


def _shapley(sources: list[str], given: Callable[[frozenset[str]], float]) -> dict[str, float]:
    """Exact values. With `baseline`, the chance given none, they sum to the confidence."""
    count = len(sources)
    subsets = (frozenset(some) for size in range(count + 1) for some in combinations(sources, size))
    worth = {some: given(some) for some in subsets}
    shares = {
        source: sum(
            (worth[some | {source}] - before) / (count * math.comb(count - 1, len(some)))
            for some, before in worth.items()
            if source not in some
        )
        for source in sources
    }
    return {name: round(v, 4) for name, v in (shares | {"baseline": worth[frozenset()]}).items()}
