import json

import pytest

from recli.shared.errors import InputError
from recli.shared.semantics.banks import read_bank

WORDS = ["Ann", "hopes", "to", "sing"]
EDGES = {(1, 0, "ARG1"), (1, 3, "ARG2"), (3, 0, "ARG1")}

SDP_2015 = """#SDP 2015
#20000007
1 Ann Ann NNP - - named ARG1 ARG1
2 hopes hope VBZ + + v _ _
3 to to TO - - _ _ _
4 sing sing VB - + v ARG2 _
"""
SDP_2014 = """#20000007
1 Ann Ann NNP - - ARG1 ARG1
2 hopes hope VBZ + + _ _
3 to to TO - - _ _
4 sing sing VB - + ARG2 _
"""
CONLLU = """# sent_id = 7
1 Ann _ _ _ _ 2 nsubj 2:ARG1|4:ARG1 _
2 hopes _ _ _ _ 0 root 0:root _
3 to _ _ _ _ 4 mark _ _
4 sing _ _ _ _ 2 xcomp 2:ARG2 _
"""
MRP = json.dumps(
    {
        "id": "7",
        "framework": "dm",
        "input": "Ann hopes to sing",
        "nodes": [
            {"id": n, "anchors": [{"from": start, "to": end}]}
            for n, start, end in ((0, 0, 3), (1, 4, 9), (3, 13, 17))
        ],
        "edges": [{"source": s, "target": t, "label": label} for s, t, label in sorted(EDGES)],
    }
)
FRAMES = json.dumps(
    {
        "tokens": WORDS,
        "frames": [
            {"predicate": 1, "tags": ["B-ARG1", "B-V", "O", "B-ARG2"]},
            {"predicate": 3, "tags": ["B-ARG1", "O", "O", "B-V"]},
        ],
    }
)


def amconll(*rows):
    """Each row has a word, the edges of its fragment, its type, its head and its operation."""
    return "#id:#7\n" + "".join(
        f"{n}\t{word}\t_\t_\t_\tO\t{'_' if edges is None else f'(r<root> / --LEX-- {edges})'}"
        f"\t$LEMMA$\t{kind}\t{head}\t{operation}\tTrue\n"
        for n, (word, edges, kind, head, operation) in enumerate(rows, 1)
    )


AMCONLL = amconll(
    ("Ann", "", "()", 2, "APP_s"),
    ("hopes", ":ARG1 (a<s>) :ARG2 (b<o>)", "(o(s_UNIFY_s()))", 5, "APP_art-snt1"),
    ("to", None, "_", 0, "IGNORE"),
    ("sing", ":ARG1 (a<s>)", "(s())", 2, "APP_o"),
    ("ART-ROOT", ":art-snt1 (a<art-snt1>)", "(art-snt1())", 0, "ROOT"),
)


@pytest.fixture
def read(tmp_path):
    def read(text, graph="dm", encoding="utf-8"):
        (tmp_path / "bank").write_bytes(text.encode(encoding))
        return read_bank(tmp_path / "bank", graph)

    return read


@pytest.mark.parametrize("text", [SDP_2015, SDP_2014, CONLLU, MRP, FRAMES, AMCONLL])
def test_every_format_gives_the_same_graph_however_it_is_saved(read, text):
    tabbed = (
        text if "{" in text or "\t" in text else text.replace(" ", "\t").replace("SDP\t", "SDP ")
    )
    windows = f"\n{tabbed}\n\n\n{tabbed}".replace("\n", "\r\n")
    found = read(text) + read(windows, encoding="utf-16")
    assert [(sentence.words, set(sentence.edges)) for sentence in found] == [(WORDS, EDGES)] * 3


def test_am_trees_follow_renames_modifiers_and_inverse_edges(read):
    (sentence,) = read(
        amconll(
            ("Bo", "", "()", 2, "APP_s"),
            ("urged", ":A1 (a<s>) :A2 (b<o2>) :A3 (c<o>)", "(o(s_UNIFY_o2()), s())", 0, "ROOT"),
            ("old", ":RSTR-of (a<mod>)", "(mod())", 4, "MOD_mod"),
            ("Ann", "", "()", 2, "APP_o2"),
            ("sing", ":A1 (a<s>)", "(s())", 2, "APP_o"),
            ("smiling", ":sub (a<mod>) :A1 (b<s>)", "(mod(), s())", 2, "MOD_mod"),
        )
    )
    assert set(sentence.edges) == {
        *((1, 0, "A1"), (1, 3, "A2"), (1, 4, "A3"), (3, 2, "RSTR"), (4, 3, "A1")),
        *((5, 1, "sub"), (5, 0, "A1")),
    }


def test_psd_conjuncts_get_back_the_edges_that_they_share(read):
    (sentence,) = read(
        amconll(
            ("Bo", "", "()", 2, "APP_op1"),
            ("and", ":CONJ.member (a<op1>) :CONJ.member (b<op2>)", "(op1(), op2())", 4, "APP_s"),
            ("Ann", "", "()", 2, "APP_op2"),
            ("sang", ":ACT-arg (a<s>)", "(s())", 0, "ROOT"),
        )
    )
    members = {(1, 0, "CONJ.member"), (1, 2, "CONJ.member")}
    assert set(sentence.edges) == members | {(3, 0, "ACT-arg"), (3, 2, "ACT-arg")}


def test_a_sentence_that_the_parser_gave_up_on_has_no_parse(read):
    untouched = amconll(("Ann", None, "_", 0, "_"), ("sang", None, "_", 0, "_"))
    ill_typed = AMCONLL.replace("APP_o", "APP_x")
    found = read("\n".join([untouched, ill_typed, AMCONLL]))
    assert [sentence.edges is None for sentence in found] == [True, True, False]


def test_paths_through_empty_nodes_become_edges(read):
    (sentence,) = read(
        "1 Ann _ _ _ _ _ _ 2:nsubj _\n2 sang _ _ _ _ _ _ 0:root _\n3-4 du _ _ _ _ _ _ _ _\n"
        "3 de _ _ _ _ _ _ 4:case _\n3.1 sang _ _ _ _ _ _ 2:conj:and|3.1:loop _\n"
        "4 le _ _ _ _ _ _ 3.1:obl _\n"
    )
    assert sentence.edges == [(1, 0, "nsubj"), (3, 2, "case"), (1, 3, "conj:and>obl")]
    assert sentence.surface[2:] == [("du", range(2, 4))]


def test_the_graphs_name_picks_among_frameworks(read):
    both = MRP + "\n" + MRP.replace('"dm"', '"psd"').replace("ARG2", "PAT-arg")
    assert [(1, 3, "PAT-arg") in sentence.edges for sentence in read(both, "psd")] == [True]
    with pytest.raises(InputError, match="mixes the frameworks dm, psd"):
        read(both, "mine")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SDP_2015.replace(" ARG2 _", " ARG2"), "line 6: 8 columns, where this sentence needs 9"),
        (SDP_2015.rpartition("4 sing")[0], "line 3: 9 columns, where this sentence needs 8"),
        (SDP_2015.replace("3 to", "4 to"), "line 5: expected word 3"),
        (CONLLU.replace("2:ARG2", "9:ARG2"), "line 5: '9:ARG2' in DEPS"),
        ("1 Ann _ _ _ _ 0 root _ _", "has no edges.*DEPS"),
        (AMCONLL.replace("(a<s>)", "(a / thing)"), "line 3: cannot read the fragment"),
        (AMCONLL.replace("\t2\tAPP_s", "\t9\tAPP_s"), "line 2: the head '9'"),
        (MRP.replace('"to": 17', '"to": 99'), r"line 1 \(sentence 7\): an anchor lies outside"),
        (MRP.replace('"anchors"', '"other"'), "has no anchor"),
        (MRP + "\n" + MRP[:-5], "line 2 is not valid JSON"),
        (FRAMES.replace('"B-V", ', ""), "a tag for each token"),
        ("Ann hopes to sing a song", "is not SDP"),
        ("", "it has no rows"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_public_samples_agree_across_formats(public_data):
    def graphs(name):
        return [
            {(s.words[a], s.words[b], label) for a, b, label in s.edges}
            for s in read_bank(public_data(f"graphbanks/{name}"), "dm")
        ]

    assert graphs("toy-parsed.dm.amconll") == graphs("toy.dm.sdp")
    assert graphs("lpps.dm.mrp") == graphs("lpps.dm.sdp")
    for name in ("toy.pas.sdp", "toy-coord.psd.sdp", "toy-control.psd.sdp", "ewt-enhanced.conllu"):
        assert all(graphs(name))
