"""Semantic graphs. Their edges come from a parser or a file, and not from the tree."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from recli.worker.inputs.graph import Graph
from recli.worker.inputs.parses import Parses
from recli.worker.inputs.ragged import offsets_of

# R-GCN has a matrix for each type, and enhanced dependencies have hundreds of rare ones.
MOST_TYPES = 48

SentenceEdges = Iterable[tuple[int, int, str]] | None  # counted within it; None if it has no parse


@dataclass(frozen=True)
class SemanticEdges:
    graph: Graph
    tokens: int
    unparsed: int = 0  # sentences

    @classmethod
    def of_sentences(cls, found: Sequence[SentenceEdges], offsets: np.ndarray) -> "SemanticEdges":
        edges = [
            (start + source, start + target, label)
            for start, own in zip(offsets.tolist(), found, strict=False)
            for source, target, label in dict.fromkeys(own or ())
            if source != target
        ]
        return cls(Graph.of_edges(edges), int(offsets[-1]), sum(own is None for own in found))

    @classmethod
    def join(cls, shards: Sequence["SemanticEdges"]) -> "SemanticEdges":
        names = sorted({name for shard in shards for name in shard.graph.types})
        starts, edges = offsets_of([shard.tokens for shard in shards]), []
        for shard, start in zip(shards, starts, strict=False):
            renumbered = np.array([names.index(name) for name in shard.graph.types], dtype=int)
            ends, kinds = shard.graph.edges[:2] + start, renumbered[shard.graph.edges[2]]
            edges.append(np.vstack([ends, kinds]))
        graph = Graph(np.hstack(edges).astype(np.int32), tuple(names)).with_common_types(MOST_TYPES)
        return cls(graph, int(starts[-1]), sum(shard.unparsed for shard in shards))


def imported_edges(parses: Parses, placed: Mapping[str, Sequence[Sequence]]) -> SemanticEdges:
    """`placed` has edges between ranges of characters. Each token in a range gets the edge."""
    found: list[SentenceEdges] = []
    for words in parses.sentences():
        forms = ["".join(word.split()) for word in words]
        token_at = [token for token, form in enumerate(forms) for _ in form]
        if (edges := placed.get("".join(forms))) is None:
            found.append(None)
            continue
        found.append(
            [
                (source, target, label)
                for a, b, c, d, label in edges
                for source in range(token_at[a], token_at[b - 1] + 1)
                for target in range(token_at[c], token_at[d - 1] + 1)
            ]
        )
    return SemanticEdges.of_sentences(found, parses.offsets)
