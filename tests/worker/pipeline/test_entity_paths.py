import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import floyd_warshall

from recli.worker.inputs.examples import ExampleGraphs, count_oddities
from recli.worker.inputs.graph import Graph
from recli.worker.inputs.parses import ROOT, Parses
from recli.worker.pipeline.graphs.building import build_graph
from recli.worker.pipeline.graphs.semantic import SemanticEdges
from tests.worker.pipeline.test_graphs import named
from tests.worker.strategies import parses, sentence


def test_a_tree_keeps_the_path_and_what_hangs_within_k():
    # The very old Ann did not found Acme
    parsed = sentence([3, 2, 3, 6, 6, 6, ROOT, 6], (3, 4), (7, 8))

    def kept(k):
        return ExampleGraphs.of(parsed, build_graph("syn", parsed), k).kept.nonzero()[0].tolist()

    assert (kept(0), kept(1), kept(2)) == ([3, 6, 7], [0, 2, 3, 4, 5, 6, 7], list(range(8)))


@given(parses, st.integers(0, 3), st.data())
def test_any_graph_keeps_what_is_near_a_shortest_path(parsed, k, data):
    found = [
        data.draw(st.lists(st.tuples(*[st.integers(0, length - 1)] * 2, st.just("a")), max_size=9))
        for length in np.diff(parsed.offsets).tolist()
    ]
    graph = SemanticEdges.of_sentences(found, parsed.offsets).graph
    adjacency = np.zeros((len(parsed.words),) * 2)
    adjacency[graph.edges[0], graph.edges[1]] = 1
    steps = floyd_warshall(adjacency, directed=False)

    expected, unjoined = [], 0
    for start, end, spans in zip(parsed.offsets, parsed.offsets[1:], parsed.spans, strict=False):
        subject, object = (list(range(*span)) for span in spans)
        through, shortest = (
            steps[subject].min(0) + steps[object].min(0),
            steps[subject][:, object].min(),
        )
        centre = [t for t in range(start, end) if through[t] == shortest] + subject + object
        expected += [shortest == np.inf or steps[t, centre].min() <= k for t in range(start, end)]
        unjoined += shortest == np.inf
    pruned = ExampleGraphs.of(parsed, graph, k)
    assert pruned.kept.tolist() == expected
    assert named(pruned.graph) == [e for e in named(graph) if expected[e[0]] and expected[e[1]]]
    assert count_oddities(parsed, graph)["no_path"] == unjoined


def test_forests_and_empty_graphs_are_counted():
    trees = ([ROOT, ROOT, 1], [1, ROOT, 1], [ROOT, ROOT, ROOT])
    parsed = Parses.join([sentence(heads, (0, 1), (2, 3)) for heads in trees])
    counts = count_oddities(parsed, build_graph("syn", parsed))
    assert counts == {"examples": 3, "several_roots": 2, "no_edges": 1, "no_path": 2}


def test_shards_join_by_name_and_rare_types_share_one():
    one = SemanticEdges.of_sentences([[(0, 1, "b"), (1, 0, "c")], None], np.array([0, 2, 3]))
    other = SemanticEdges.of_sentences([[(0, 1, "b"), (1, 0, "a"), (1, 1, "a")]], np.array([0, 2]))
    joined = SemanticEdges.join([one, SemanticEdges(Graph(), 1), other])
    assert (joined.tokens, joined.unparsed) == (6, 1)
    assert named(joined.graph) == [(0, 1, "b"), (1, 0, "c"), (4, 5, "b"), (5, 4, "a")]
    assert [edge[2] for edge in named(joined.graph.with_common_types(1))] == ["b", "rare"] * 2
