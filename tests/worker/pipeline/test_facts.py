"""Walks and paths against a plain search of the facts that should be left."""

from collections import Counter
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recli.shared import pulse
from recli.shared.errors import RecliError
from recli.shared.knowledge.lookup import MISSING
from recli.shared.site import Site
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.parses import ROOT, Parses
from recli.worker.pipeline.graphs.building import build_graph
from recli.worker.pipeline.graphs.entity_nodes import FALLBACK, Knowledge, with_knowledge
from recli.worker.pipeline.knowledge import paths
from recli.worker.pipeline.knowledge.audit import audit
from recli.worker.pipeline.knowledge.facts import Facts
from recli.worker.pipeline.knowledge.links import link
from recli.worker.pipeline.knowledge.rdf2vec import embed
from recli.worker.pipeline.knowledge.walks import NOTHING, walk
from tests.support.knowledge import stored
from tests.worker.pipeline.test_graphs import named
from tests.worker.strategies import sentence

SIZE = 9
entity = st.integers(0, SIZE - 1)
graphs = st.sets(st.tuples(entity, st.integers(0, 2), entity), min_size=6, max_size=24)
pair_lists = st.lists(st.tuples(*[st.integers(MISSING, SIZE - 1)] * 2), min_size=1, max_size=5)


def left_of(triples, pairs):
    return {(h, p, t) for h, p, t in triples if h != t and {(h, t), (t, h)}.isdisjoint(pairs)}


@given(graphs, pair_lists)
def test_walks_use_only_facts_that_join_no_pair(triples, pairs):
    facts, left = Facts(stored(triples, SIZE), np.array(pairs)), left_of(triples, pairs)
    assert facts.removed == len(left_of(triples, [])) - len(left)
    starts, seen = np.arange(SIZE).repeat(200), set()
    for start, row in zip(
        starts, walk(facts, starts, 3, np.random.default_rng(0)).tolist(), strict=True
    ):
        tokens = row[: row.index(NOTHING)] if NOTHING in row else row
        assert start in tokens[::2] and set(row[len(tokens) :]) <= {NOTHING}
        assert len(tokens) == 7 or not any(h == tokens[-1] or t == tokens[0] for h, _, t in left)
        seen |= {
            (h, p - SIZE, t)
            for h, p, t in zip(tokens[::2], tokens[1::2], tokens[2::2], strict=False)
        }
    assert seen == left


def test_a_hop_is_drawn_evenly_from_both_directions():
    facts = Facts(stored([(0, 0, 1), (0, 0, 2), (0, 0, 3), (4, 0, 0)], 5), np.array([[2, 0]]))
    walks = Counter(
        map(tuple, walk(facts, np.zeros(9000, int), 1, np.random.default_rng(0)).tolist())
    )
    assert walks == pytest.approx(dict.fromkeys([(0, 5, 1), (0, 5, 3), (4, 5, 0)], 3000), rel=0.05)


@pytest.mark.parametrize("overhead", [-100, 300], ids=["as hubs", "by reading"])
@given(graphs, pair_lists, entity, entity, st.integers(2, 4))
def test_a_path_is_the_shortest_and_then_the_least_connected(
    overhead, triples, pairs, start, end, hops
):
    pairs = [*pairs, (start, end)]
    facts, left = Facts(stored(triples, SIZE), np.array(pairs)), left_of(triples, pairs)
    degree = Counter(node for h, _, t in left for node in (h, t))
    joined = {edge for h, _, t in left for edge in ((h, t), (t, h))}
    ways, arrived = [[start]], []
    for _ in range(hops):
        ways = [[*way, t] for way in ways for h, t in joined if h == way[-1] and t not in way]
        arrived += [way for way in ways if way[-1] == end]

    def rank(way):
        return len(way), sum(degree[node] for node in way[1:-1])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paths, "_SEARCH_OVERHEAD", overhead)
        found = paths.shortest_path(facts, start, end, hops)
    assert (found in arrived and rank(found) == min(map(rank, arrived))) if arrived else not found
    assert set(pairwise(found)) <= joined


def test_nodes_and_paths_join_a_sentences_graph(monkeypatch):
    monkeypatch.setattr("recli.worker.pipeline.graphs.entity_nodes._FEWEST_EDGES", 2)
    triples = [(0, 0, 1), (0, 1, 2), (1, 1, 2), (2, 2, 1), (3, 0, 0)]
    pairs = np.array([[3, 0], [0, 1], [MISSING, 1]])
    links = link(Facts(stored(triples, 4), pairs), pairs, 2)
    # Entity 3 has only its direct edge, so it is as unknown as the one that is missing.
    assert links.entities.tolist() == [0, 1, 2]
    assert links.knowledge.rows.tolist() == [FALLBACK, 1, 1, 2, 3, FALLBACK, 2]

    parsed = Parses.join([sentence([ROOT, 0, 0], (0, 2), (2, 3))] * 3)
    plain = ExampleGraphs.of(parsed, build_graph("fully", parsed))
    built = with_knowledge(plain, links.knowledge)
    assert built.offsets.tolist() == [0, 5, 11, 16] and built.entities[1].tolist() == [5, 7]
    assert built.rows[5:11].tolist() == [3, 4, 5, 9 + 1, 9 + 2, 9 + 3]
    assert [edge for edge in named(built.graph) if 5 <= edge[0] < 11] == [
        *((8, 5, "kg:subject"), (8, 6, "kg:subject"), (8, 10, "fact:p1")),
        *((9, 7, "kg:object"), (9, 10, "fact:p1"), (10, 9, "fact:rare")),
    ]
    assert with_knowledge(plain, links.knowledge.without_paths()).offsets.tolist() == [0, 5, 10, 15]


def test_vectors_repeat_exactly_and_put_alike_entities_together():
    triples = [(n, 0, 40 + n % 2) for n in range(40)] + [(n, 1, (n + 2) % 40) for n in range(40)]
    facts = Facts(stored(triples, 42), np.empty((0, 2), int))
    site = Site.from_environment()
    first, again = (embed(facts, np.arange(40), 8, 100, 4, site) for _ in range(2))
    assert (first == again).all() and first.mean(0) == pytest.approx(0, abs=1e-5)
    nearest = np.linalg.norm(first[:, None] - first, axis=2).argsort(1)[:, 1]
    assert (nearest % 2 == np.arange(40) % 2).all()


def test_a_failure_in_gensim_is_an_error_and_gensim_ends_with_its_job(capfd):
    facts = Facts(stored([(n, 0, n + 1) for n in range(900)], 901), np.empty((0, 2), int))
    site, every = Site.from_environment(), np.arange(900)
    with pytest.raises(RecliError, match="gensim ended with status 1"):
        embed(facts, every, -8, 100, 4, site)
    assert "negative dimensions" in capfd.readouterr().err
    with (
        mock.patch.object(pulse, "beat", side_effect=[None, None, InterruptedError]),
        pytest.raises(InterruptedError),
    ):
        embed(facts, every, 8, 100, 4, site)  # it waits for the process


@pytest.mark.parametrize("gives_away", [False, True])
def test_the_audit_says_when_coverage_alone_predicts_the_label(gives_away):
    random = np.random.default_rng(0)
    labels = random.choice(["a", "b", "c"], 3000)
    covered = random.random((3000, 2)) < np.where(gives_away & (labels == "a"), 0.3, 0.8)[:, None]
    knowledge = Knowledge(np.arange(0, 6001, 2), covered.ravel().astype(int), np.empty((4, 0)), ())
    found = audit(knowledge, ["train", "train", "train", "dev", "test"] * 600, labels.tolist())
    assert found["coverage_alone"]["predicts_label"] == gives_away
    assert found["coverage_by_label"]["b"]["both"] == pytest.approx(0.64, abs=0.04)
    assert (found["coverage"]["dev"]["examples"], found["path_hops"]) == (600, {"none": 3000})
