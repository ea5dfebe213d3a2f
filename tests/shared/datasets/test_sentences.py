from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recli.shared.datasets.annotated.answers import Answers, Question
from recli.shared.datasets.annotated.document import Document, Entity
from recli.shared.datasets.annotated.sentences import LONGEST_SENTENCE, sentences_of
from recli.worker.extraction.parts import parts_of

PIECES = [
    "Ada",
    " ",
    "left. ",
    "Dr. ",
    "\n",
    "\r\n\r\n",
    "他来了。",
    "😀",
    '"Go!" ',
    "x" * 900,
    "\x1c",
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee met John F. Kennedy in St. Louis , Mo. , on Jan. 5.", " She left."],
        ["Ada was born in\nLondon.", " She wrote\nnotes."],
        ["A title", "\nIt is followed by a line that is a good deal longer than that."],
        ["pump not working", "\nreplace fan belt"],
        ["the pump was leaking.", " we sealed it."],
        ["他来了。", "她走了。"],
    ],
)
def test_sentences_end_where_people_see_them_end(expected):
    text = "".join(expected)
    found = [text[start:end] for start, end in sentences_of(Document("", text))]
    assert found == [sentence.strip() for sentence in expected]


@given(texts, st.data())
def test_sentences_hold_all_the_text_and_cut_no_entity(text, data):
    assert all(b - a <= LONGEST_SENTENCE for a, b in sentences_of(Document("", text)))
    letters = [at for at, letter in enumerate(text) if not letter.isspace()]
    ends = (
        data.draw(st.lists(st.tuples(*[st.sampled_from(letters)] * 2), max_size=3))
        if letters
        else []
    )
    entities = sorted(Entity(min(own), max(own) + 1, "X") for own in ends)
    found = sentences_of(Document("", text, entities))
    assert "".join("".join(text[a:b] for a, b in found).split()) == "".join(text.split())
    assert all(one[1] <= other[0] for one, other in pairwise(found))
    assert all(any(a <= own.start and own.end <= b for a, b in found) for own in entities)


@given(texts, st.integers(1, 3))
def test_parts_make_up_their_document(text, window):
    parts = list(parts_of(document := Document("", text * 3), window))
    assert "".join(own.document.text[: own.size] for own in parts) == document.text
    spans = [
        (a + own.offset, b + own.offset)
        for own in parts
        for a, b in own.document.sentences
        if a < own.size
    ]
    assert spans == sentences_of(document) and [own.is_last for own in parts].count(True) == 1


def test_a_pair_with_several_labels_has_one_answer():
    rows = [("a", ""), ("b", "further_label"), ("a", "out_of_reach"), ("a", "")]
    types = [("P", "L")] * 3 + [("L", "L")]
    answers = Answers([Question(*r, t) for r, t in zip(rows, types, strict=True)], {types[0]}, None)
    assert answers.is_asked == [True, True, False, False]
    for label, expected in (("a", [0]), ("b", [1]), ("c", [0])):
        assert [n for n in range(4) if answers.counts(n, label)] == expected
