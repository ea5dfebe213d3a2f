from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recli.shared.datasets.example import Sentence
from recli.shared.errors import InputError
from recli.shared.semantics.alignment import align
from recli.shared.semantics.parsed import Parsed
from recli.worker.inputs.parses import ROOT
from recli.worker.pipeline.graphs.semantic import imported_edges
from tests.worker.strategies import sentence


def text_of(words):
    return Sentence(" ".join(words), (0, 1), (0, 1))


def carried_over(theirs, edges, ours, surface=None):
    placed = align([Parsed("file", theirs, edges, surface)], [text_of(ours)]).edges
    found = imported_edges(replace(sentence([ROOT] * len(ours)), words=ours), placed)
    return sorted(map(tuple, found.graph.edges[:2].T.tolist()))


@st.composite
def cut(draw, length):
    return [0, *sorted(draw(st.sets(st.integers(1, length - 1)))), length]


@given(st.text("ab-.é", min_size=2, max_size=12), st.data())
def test_an_edge_joins_the_tokens_that_share_characters_with_its_words(text, data):
    theirs, ours = (list(pairwise(data.draw(cut(len(text))))) for _ in range(2))
    source, target = data.draw(st.tuples(*[st.integers(0, len(theirs) - 1)] * 2))

    def overlapping(word):
        return [n for n, (a, b) in enumerate(ours) if a < theirs[word][1] and theirs[word][0] < b]

    expected = [(s, t) for s in overlapping(source) for t in overlapping(target) if s != t]
    words = ([text[a:b] for a, b in spans] for spans in (theirs, ours))
    assert carried_over(next(words), [(source, target, "x")], next(words)) == expected


def test_quotes_brackets_case_and_an_added_full_stop_still_align():
    theirs = ["``", "zoe", "''", "-LRB-", "1\\/2", "-RRB-", "--", "U.S.", "."]
    ours = ['"', "Zoë", '"', "(", "1/2", ")", "—", "U.S."]
    edges = [(1, target, "x") for target in (4, 5, 6, 7, 8)]
    assert carried_over(theirs, edges, ours) == [(1, 4), (1, 5), (1, 6), (1, 7)]


def test_the_words_of_a_contraction_share_its_place():
    surface = [("du", range(2)), ("pain", range(2, 3))]
    assert carried_over(["de", "le", "pain"], [(2, 1, "det")], ["du", "pain"], surface) == [(1, 0)]


def test_a_sentence_without_a_parse_is_counted_and_a_misfit_is_named():
    texts = [text_of(words.split()) for words in ("Ann sang", "Bo ran far", "Cy sat")]
    parses = [Parsed("a", ["Ann", "sang"], [(1, 0, "x")]), Parsed("b", ["Cy", "sat"], None)]
    found = align(parses, texts)
    found.refuse_misfits()
    assert found.unparsed == ["Bo ran far", "Cy sat"]
    misfit = Parsed("out.sdp, line 9", ["Bo", "run", "far"], [])
    with pytest.raises(InputError, match=r"(?s)line 9.*Bo run far.*nearest: Bo ran far"):
        align([*parses, misfit], texts).refuse_misfits()
