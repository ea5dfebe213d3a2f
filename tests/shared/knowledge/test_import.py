import bz2
import gzip
import json

import numpy as np
import pytest

from recli.shared.arrays import read_artifact
from recli.shared.errors import InputError
from recli.shared.knowledge import compact
from recli.shared.knowledge.dumps import read_triples
from recli.shared.knowledge.lookup import MISSING, Names
from tests.support.knowledge import stored, triples_in

FACTS = {("Q1", "P19", "Q20"), ("Q20", "P17", "Q3")}
WD, WDT = "http://www.wikidata.org/entity/", "http://www.wikidata.org/prop/direct/"

TSV = "Q1\tP19\tQ20\nQ20\tP17\tQ3\n"
N_TRIPLES = f"""# a comment
<{WD}Q1> <{WDT}P19> <{WD}Q20> .
<{WD}Q1> <{WDT}P18> <http://example.org/a b.jpg> .
<{WD}Q1> <http://schema.org/name> "Ada"@en .
<{WD}Q20> <{WDT}P17> <{WD}Q3> .
"""
TURTLE = f"""@prefix wd: <{WD}> . @prefix wdt: <{WDT}> .
@prefix wikibase: <http://wikiba.se/ontology#> . @prefix p: <http://www.wikidata.org/prop/> .
wd:Q1 a wikibase:Item ; wdt:P19 wd:Q20 ; wdt:P569 "1815" ;
    p:P19 <{WD}statement/Q1-a> ; wdt:P22 [] .
<{WD}statement/Q1-a> <http://www.wikidata.org/prop/statement/P19> wd:Q20 .
<https://example.org/Ada> <http://schema.org/about> wd:Q1 .
wd:Q20 wdt:P17 wd:Q3 .
"""


def claim(value, rank="normal"):
    return {"rank": rank, "mainsnak": {"datavalue": {"value": value}} if value else {}}


def item(number):
    return {"entity-type": "item", "numeric-id": number}


ENTITIES = [
    {
        "id": "Q1",
        "claims": {"P19": [claim(item(20) | {"id": "Q20"}), claim(item(7), "deprecated")]},
    },
    {"id": "Q20", "claims": {"P17": [claim(item(8)), claim(item(3), "preferred")]}},
    {"id": "Q3", "claims": {"P1": [claim("text"), claim(None), claim({"amount": "+1"})]}},
    {"id": "Q4", "claims": []},
]
DUMP = "[\n" + ",\n".join(map(json.dumps, ENTITIES)) + "\n]\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "dump").write_bytes(content.encode() if isinstance(content, str) else content)
        return set(read_triples(tmp_path / "dump")) - {None}

    return read


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
@pytest.mark.parametrize("text", [TSV, N_TRIPLES, TURTLE, DUMP], ids=["tsv", "nt", "ttl", "json"])
def test_every_format_gives_the_same_facts(read, text, pack):
    assert read(pack(text.encode())) == FACTS
    assert read(pack(text.replace("\n", "\r\n").encode("utf-8-sig"))) == FACTS


@pytest.mark.parametrize(
    "content",
    [
        TSV.encode("utf-16"),
        json.dumps(ENTITIES),
        N_TRIPLES.replace("\n", "\r"),
        TSV.replace("\t", ";"),
        TSV.replace("\t", "  ").lower().rstrip(),
        TSV.replace("\n", "\t\n\n\t\t\n"),
        '"Q1", "P19", "Q20"\n"Q20", "P17", "Q3"\n',
        "My facts\n\nSubject,Object,Relation,Note\nQ1,Q20,P19,sure\nQ20,Q3,P17\n",
        f'# mine\n<{WD}Q1>\twdt:P19\twd:Q20\n{TSV}Q1\tP569\t1815-12-10\nQ1\tP1\t"Ada"@en\n',
    ],
)
def test_a_file_as_people_save_it(read, content):
    assert read(content) == FACTS


def test_a_users_own_rdf_keeps_its_iris_but_not_its_aliases(read):
    same_as = "<http://www.w3.org/2002/07/owl#sameAs>"
    text = f"@prefix : <x:> . :ada :born <{WD}Q84> ; {same_as} :lovelace ."
    assert read(text) == {("x:ada", "x:born", "Q84")}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TSV + "Q5\tP1\n" + TSV, "line 3: expected 3 fields, and found 2"),
        (TSV + "Q5\t\tQ6\n", "line 3: a field is empty"),
        ("Q1\tQ20\tP19\n", "its property may stand last"),
        ((TSV + "Zoë\tknows\tQ1\n").encode("cp1252"), "line 3 is not UTF-8"),
        (TSV + "x" * 70_000, "line 3 is longer than the limit"),
        ((TSV * 6000)[:-1], "stops in the middle of line 12000"),
        (N_TRIPLES.replace('"Ada"@en', "Ada"), "line 4"),
        (N_TRIPLES[:-8], "line 5.*cut short"),
        (DUMP[:-2], "before its closing"),
        (DUMP[:150], "line 2 is not a Wikidata entity"),
        (gzip.compress(TSV.encode() * 999)[:-12], "cut short or damaged"),
        (bz2.compress(N_TRIPLES.encode() * 999)[:-12], "cut short or damaged"),
    ],
    ids=range(12),
)
def test_a_bad_or_cut_file_is_an_error(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_stored_graph_has_each_fact_once_in_both_directions(tmp_path, monkeypatch):
    monkeypatch.setattr(compact, "_BATCH", 64)
    names = sorted([*(f"Q{n}" for n in range(60)), "Zoë", "a b", "é", "😀"], key=str.encode)
    numbers = np.random.default_rng(0).integers([64, 3, 64], size=(900, 3)).tolist()
    triples = [(names[h], f"p{p}", names[t]) for h, p, t in numbers]
    counts = compact.write_facts([None, *triples], tmp_path / "graph")
    graph, distinct = read_artifact(tmp_path / "graph"), {t for t in triples if t[0] != t[2]}
    assert triples_in(graph) == distinct
    assert counts == {"statements": 901, "facts": len(distinct), "entities": 64, "properties": 3}
    for name, array in stored(numbers, 64).arrays.items():
        assert graph.arrays[name].tolist() == array.tolist()
    for name, array in compact.facts_in_memory(triples).arrays.items():
        assert graph.arrays[name].tolist() == array.tolist()
    assert Names(graph).numbers([*names, "", "Q", "😁"]).tolist() == [*range(64), *[MISSING] * 3]
    assert [path.name for path in tmp_path.iterdir()] == ["graph"]


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        ("Q42.ttl", ("Q42", "P31", "Q5")),
        ("truthy-head.nt", ("Q26", "P17", "Q145")),
        ("dump-head.json", ("Q22", "P31", "Q3336843")),
        ("sample-dump-20150815.json.gz", ("Q8", "P31", "Q9415")),
    ],
)
def test_the_heads_of_real_dumps(public_data, read, name, fact):
    facts = read(public_data(f"wikidata/formats/{name}").read_bytes())
    assert fact in facts and all(p[0] == "P" and t[1:].isdigit() for _, p, t in facts)
