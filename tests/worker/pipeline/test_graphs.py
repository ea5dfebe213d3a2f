import itertools

import numpy as np
from hypothesis import given

from recli.worker.inputs.parses import ROOT, Parses
from recli.worker.pipeline.graphs.building import build_graph
from tests.worker.strategies import graph_names, parses, sentence

ANN_FOUNDED_ACME = sentence([1, ROOT, 1], relations=["nsubj", "ROOT", "dobj"])
OFF = {"reverse_edges": False, "self_loops": False, "edge_labels": True}


def named(graph):
    return sorted((int(s), int(t), graph.types[kind]) for s, t, kind in graph.edges.T)


def test_a_union_keeps_the_types_of_its_parts():
    assert named(build_graph("chain+syn", ANN_FOUNDED_ACME)) == [
        (0, 1, "chain:next"),
        (1, 0, "syn:nsubj"),
        (1, 2, "chain:next"),
        (1, 2, "syn:dobj"),
    ]
    assert named(build_graph("none", ANN_FOUNDED_ACME)) == []


def test_the_three_switches():
    def switched(name, **on):
        return build_graph(name, ANN_FOUNDED_ACME).switched(3, **(OFF | on))

    assert named(switched("highsyn", reverse_edges=True)) == [
        (0, 1, "highsyn:nsubj:reverse"),
        (0, 2, "highsyn:sister"),
        (1, 0, "highsyn:nsubj"),
        (1, 2, "highsyn:dobj"),
        (2, 0, "highsyn:sister"),
        (2, 1, "highsyn:dobj:reverse"),
    ]
    assert named(switched("none", self_loops=True)) == [(i, i, "self") for i in range(3)]
    unlabelled = switched("fully+syn", edge_labels=False, self_loops=True, reverse_edges=True)
    assert (unlabelled.types, unlabelled.clique_type) == (("edge", "self"), 0)


@given(parses)
def test_highsyn_equals_a_search_of_all_paths(parsed):
    def upwards(token):
        return [] if token == ROOT else [token, *upwards(parsed.heads[token])]

    types = {(0, 2): "ancestor", (1, 1): "sister", (0, 3): "far-ancestor", (1, 2): "aunt"}
    expected = []
    for i, j in itertools.permutations(range(len(parsed.words)), 2):
        if common := [token for token in upwards(i) if token in upwards(j)]:
            steps = upwards(i).index(common[0]), upwards(j).index(common[0])
            if name := {**types, (0, 1): parsed.relations[j]}.get(steps):
                expected.append((i, j, f"highsyn:{name}"))
    assert named(build_graph("highsyn", parsed)) == sorted(expected)


@given(parses, graph_names)
def test_no_edge_leaves_its_sentence(parsed, name):
    source, target, _ = build_graph(name, parsed).edges
    source_in, target_in = np.searchsorted(parsed.offsets, [source, target], side="right")
    assert (source_in == target_in).all() and (source != target).all()


@given(parses)
def test_a_random_tree_spans_its_sentence_wherever_that_stands(parsed):
    source, target, _ = build_graph("random", parsed).edges
    reached = set(range(len(parsed.words))) - set(target)
    assert len(reached) == len(parsed.offsets) - 1 == len(parsed.words) - len(target)
    for _ in parsed.words:
        reached |= {t for s, t in zip(source, target, strict=True) if s in reached}
    assert len(reached) == len(parsed.words)
    later = build_graph("random", Parses.join([ANN_FOUNDED_ACME, parsed])).edges[:2, 2:]
    assert (later - 3 == [source, target]).all()


def test_an_entity_is_its_token_with_most_dependents_and_the_last_on_a_tie():
    parsed = sentence([1, 3, 1, ROOT, 3, 3], subject=(0, 3), object=(4, 6))
    assert parsed.entity_tokens().tolist() == [[1, 5]]
