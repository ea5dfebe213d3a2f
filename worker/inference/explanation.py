"""Why a model said what it did, measured by taking things away."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from recli.shared.calibration import probabilities_of
from recli.worker.inference.classifier import Classifier
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import TokenVectors
from recli.worker.pipeline.steps import Prepared

_SHOWN = 10
_NODES_AT_ONCE = 20_000


def explain(model: Classifier, prepared: Prepared, example: int, label: int) -> dict[str, Any]:
    """Each figure is a change in the chance of `label`."""
    own = prepared.graphs.copies(example, 1)
    start = prepared.graphs.offsets[example]
    names = prepared.names[start : start + len(own.rows)]
    # Its own vectors, and a last row of zeros for those that are taken away.
    table = np.vstack(
        [*_vectors(prepared, own.rows), np.zeros_like(prepared.vectors[0].vectors[0])]
    )
    vectors = [TokenVectors(table, np.arange(len(table)))]
    own = replace(own, rows=np.arange(len(own.rows)))

    def chances(graphs: ExampleGraphs) -> np.ndarray:
        return probabilities_of(model.logits(graphs, vectors))[:, label]

    whole, graph = chances(own)[0], own.graph
    effects = whole - _without_each_edge(own, chances)
    found = [
        (graph.types[kind].partition(":")[::2], names[source], names[target], effect)
        for (source, target, kind), effect in zip(graph.edges.T.tolist(), effects, strict=True)
    ]
    if graph.clique_type is not None:
        effect = whole - chances(replace(own, graph=replace(graph, clique_type=None)))[0]
        found.append((("fully", "all edges"), "every token", "every other", effect))
    found = sorted((item for item in found if abs(item[3]) > 1e-6), key=lambda item: -abs(item[3]))
    ranked = [
        {
            "graph": part,
            "source": source,
            "type": kind,
            "target": target,
            "effect": round(effect, 4),
        }
        for (part, kind), source, target, effect in found
    ]
    return {
        "contributions": _contributions(own, chances),
        "edges": [edge for edge in ranked if edge["graph"] != "fact"][:_SHOWN],
        "facts": [edge for edge in ranked if edge["graph"] == "fact"][:_SHOWN],
        **({"words": _words(own, whole, chances)} if own.passages else {}),
    }


def _words(own: ExampleGraphs, whole: float, chances: Any) -> list[dict[str, Any]]:
    """For a model that reads text: those whose hiding changes most."""
    (passage,), words = own.passages, own.passages[0].text.words
    size, found = max(_NODES_AT_ONCE // len(own.rows), 1), []
    for first in range(0, len(words), size):
        hidden = [passage.hiding([n]) for n in range(first, min(first + size, len(words)))]
        found += (whole - chances(replace(own.copies(0, len(hidden)), passages=hidden))).tolist()
    ranked = sorted(enumerate(found), key=lambda pair: -abs(pair[1]))[:_SHOWN]
    return [{"word": words[n], "token": n, "effect": round(effect, 4)} for n, effect in ranked]


def _vectors(prepared: Prepared, rows: np.ndarray) -> Sequence[np.ndarray]:
    tokens, *entities = prepared.vectors
    count = len(tokens.rows)
    return [
        tokens.vectors[tokens.rows[row]] if row < count else entities[0].vectors[row - count]
        for row in rows.tolist()
    ]


def _without_each_edge(own: ExampleGraphs, chances: Any) -> np.ndarray:
    """An edge's reverse goes with it, because reverses are added later."""
    edges, results = own.graph.edges.shape[1], [np.empty(0)]
    size = max(_NODES_AT_ONCE // max(len(own.rows), edges // 4), 1)
    for first in range(0, edges, size):
        removed = np.arange(first, min(first + size, edges))
        copies = own.copies(0, len(removed))
        kept = np.delete(copies.graph.edges, np.arange(len(removed)) * edges + removed, axis=1)
        results.append(chances(replace(copies, graph=replace(copies.graph, edges=kept))))
    return np.concatenate(results)


def _contributions(own: ExampleGraphs, chances: Any) -> dict[str, float]:
    """Exact Shapley values. With `baseline`, the chance given none, they sum to the confidence."""
    graph, zeros = own.graph, len(own.rows)
    is_fact = ~own.is_token[graph.edges[0]]
    sources = ["words", "sentence_graph"] + ([] if own.is_token.all() else ["knowledge_graph"])

    def given(present: set[str]) -> float:
        has_words, has_edges, has_facts = (
            name in present for name in ("words", "sentence_graph", "knowledge_graph")
        )
        edges = graph.edges[:, np.where(is_fact, has_facts, has_edges)]
        kept = replace(graph, edges=edges, clique_type=graph.clique_type if has_edges else None)
        rows = np.where(np.where(own.is_token, has_words, has_facts), own.rows, zeros)
        passages = [text.hiding(range(0 if has_words else zeros)) for text in own.passages]
        return float(chances(replace(own, graph=kept, rows=rows, passages=passages))[0])

    count = len(sources)
    worth = {
        frozenset(some): given(set(some))
        for size in range(count + 1)
        for some in combinations(sources, size)
    }
    shares = {
        source: sum(
            (worth[some | {source}] - before) / (count * math.comb(count - 1, len(some)))
            for some, before in worth.items()
            if source not in some
        )
        for source in sources
    }
    return {name: round(v, 4) for name, v in (shares | {"baseline": worth[frozenset()]}).items()}
