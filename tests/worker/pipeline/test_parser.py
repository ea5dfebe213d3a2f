import pytest
from hypothesis import given
from hypothesis import strategies as st

from recli.shared.datasets.example import Sentence
from recli.shared.datasets.tokens import Tokens
from recli.shared.downloads.parsers import ENGLISH, fetch_parser
from recli.shared.site import Site
from recli.worker.inputs.parses import ROOT
from recli.worker.pipeline.parse.spacy_parser import SpacyParser


@pytest.fixture(scope="module")
def parser():
    return SpacyParser(fetch_parser(ENGLISH, Site.from_environment()))


@pytest.fixture(scope="module")
def parse(parser):
    return lambda marked: parser.parse([Sentence.from_marked(marked)])


def mentions(parsed):
    return [parsed.words[start:end] for start, end in parsed.spans[0]]


def test_the_verb_heads_both_names(parse):
    parsed = parse("<e1>Ann</e1> founded <e2>Acme</e2>")
    assert (parsed.heads.tolist(), parsed.relations) == ([1, ROOT, 1], ["nsubj", "ROOT", "dobj"])


@pytest.mark.parametrize(
    "variant",
    [
        "<e1>Ada</e1> was born in <e2>Paris</e2>, plan B.\n",
        "<e1>Ada</e1> was born in <e2>Paris</e2> , plan B .",
        " <e1> Ada </e1>\twas \u00a0born in<e2> Paris</e2>, plan B.",
    ],
)
def test_spacing_changes_nothing(parse, variant):
    clean, other = parse("<e1>Ada</e1> was born in <e2>Paris</e2>, plan B."), parse(variant)
    assert (other.words, other.relations) == (clean.words, clean.relations)
    assert (other.heads == clean.heads).all() and (other.spans == clean.spans).all()


def test_a_token_is_split_at_a_marker(parse):
    parsed = parse("The <e2>engine</e2>s are <e1>oil</e1>-based")
    assert parsed.words == ["The", "engine", "s", "are", "oil", "-", "based"]
    assert mentions(parsed) == [["oil"], ["engine"]]


def test_two_sentences_get_one_tree(parse):
    parsed = parse("<e1>Ada</e1> went home. It rained all day. She missed <e2>Paris</e2>.")
    assert parsed.heads.tolist().count(ROOT) == 1


text = st.text("ab'. ,-\n\u200bé😀", max_size=8)


@given(text, text.filter(str.strip), text, text.filter(str.strip), text)
def test_the_spans_hold_exactly_the_marked_characters(parse, a, subject, b, object, c):
    parsed = parse(f"{a}<e1>{subject}</e1>{b}<e2>{object}</e2>{c}")
    assert ["".join(words) for words in mentions(parsed)] == [
        "".join(m.split()) for m in (subject, object)
    ]
    assert "".join(parsed.words) == "".join((a + subject + b + object + c).split())


def test_given_tokens_trees_and_tags_are_kept(parser):
    words = ["New-York", "ca", "n't", "1\u00a01/2", "."]
    given = Tokens(words, [0, 1, 0, 3, 3], list("abcde"), list("fghij"), list("klmno"))
    parsed = parser.parse([Sentence.from_tokens(given, (3, 4), (0, 1))])
    assert parsed.words == ["New-York", "ca", "n't", "1 1/2", "."]
    assert parsed.heads.tolist() == [ROOT, 0, ROOT, 2, 2]
    assert "".join(parsed.relations + parsed.pos + parsed.ner) == "abcdefghijklmno"
    assert mentions(parsed) == [["1 1/2"], ["New-York"]]


def test_given_tokens_without_a_tree_parse_as_their_text_does(parser, parse):
    words = ["Ada", "did", "n't", "see", "Paris", ",", "France", "."]
    parsed = parser.parse([Sentence.from_tokens(Tokens(words), (0, 1), (4, 5))])
    plain = parse("<e1>Ada</e1> didn't see <e2>Paris</e2>, France.")
    assert (parsed.relations, parsed.pos, parsed.ner) == (plain.relations, plain.pos, plain.ner)
    assert (parsed.pos[3], parsed.ner[6]) == ("VB", "GPE")
