"""One example's graph, with its words, for a person to read."""

from dataclasses import dataclass

from recli.worker.inputs.examples import ExampleGraphs


@dataclass(frozen=True)
class SentenceGraph:
    words: list[str]
    spans: list[list[int]]  # of the subject and the object
    kept: list[bool]
    edges: list[tuple[int, int, str, str]]  # from, to, the graph that it comes from, its type

    @classmethod
    def of(
        cls, graphs: ExampleGraphs, example: int, words: list[str], with_clique: bool = True
    ) -> "SentenceGraph":
        """Only the edges between its tokens."""
        graph, start = graphs.graph, graphs.offsets[example]
        kept = graphs.kept[start : start + len(words)].tolist()
        is_own = ((start <= graph.edges[:2]) & (graph.edges[:2] < start + len(words))).all(0)
        listed: list[tuple[int, int, int]] = [
            (a - start, b - start, kind) for a, b, kind in graph.edges[:, is_own].T.tolist()
        ]
        if with_clique and graph.clique_type is not None:
            joined = [token for token, is_kept in enumerate(kept) if is_kept]
            listed += [(a, b, graph.clique_type) for a in joined for b in joined if a != b]
        parts = list(dict.fromkeys(name.partition(":")[0] for name in graph.types))
        named = [name.partition(":") for name in graph.types]
        edges = [(int(a), int(b), named[kind][0], named[kind][2]) for a, b, kind in listed]
        edges.sort(key=lambda edge: (parts.index(edge[2]), edge))
        return cls(words, (graphs.spans[example] - start).tolist(), kept, edges)
