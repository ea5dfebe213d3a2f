import shutil

import pytest

from recli.shared.knowledge.dumps import read_triples
from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.cases.support import FILES, GLOVE, QUICK, printed, refusal, write
from tests.support.processes import run
from tests.support.stages import results_of

SAME_AS = "<http://www.w3.org/2002/07/owl#sameAs>"


def facts(path):
    return [" | ".join(triple) for triple in read_triples(path) if triple]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("kg_hash.tsv", ["#MeToo | founded_by | burke", "burke | born_in | bronx"]),
        ("kg_own_ids.tsv", ["P1 | P7 | C3", "P2 | P7 | C3", "P1 | P8 | P2"]),
        (
            "kg_tail_starts_with_quote.tsv",
            ["ada | born_in | paris", 'ada | likes | "Weird Al" Smith'],
        ),
        ("kg_hdr.tsv", ["ada | born_in | london", "bob | born_in | paris"]),
        ("openke_train2id.txt", ["0 | 1 | 1", "2 | 0 | 3", "1 | 0 | 2", "3 | 1 | 0"]),
        ("kg_sameas.tsv", ["a2 | born_in | b"]),
    ],
)
def test_every_fact_is_kept_but_an_alias(name, expected):
    assert facts(FILES / name) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<x:a> <x:p> <x:b> . # born\n", ["x:a | x:p | x:b"]),
        (f"a,{SAME_AS},a2\na,skos:exactMatch,a3\na2,p,b\n", ["a2 | p | b"]),
        ("# By Ann, in May, 2020\n#1,p,b\n", ["#1 | p | b"]),
        ("{a}\tp\t[b]\nsource\tlabel\ttarget\n", ["{a} | p | [b]", "source | label | target"]),
        ("Head Entity;Tail Entity;Relation Type\na;b;p\n", ["a | p | b"]),
        ('Q1\tP1\t"A" and "B"\n', ['Q1 | P1 | "A" and "B"']),
    ],
    ids=range(6),
)
def test_other_spellings_of_the_same_kinds(tmp_path, content, expected):
    (tmp_path / "facts").write_text(content)
    assert facts(tmp_path / "facts") == expected


def test_columns_in_doubt_are_refused_until_they_are_named(tmp_path):
    (path := tmp_path / "facts.tsv").write_text(
        "".join(f"e{n}\te{n + 1}\tnext\n" for n in range(9))
    )
    assert "--columns head,tail,property" in refusal("kg", "import", path, "--name", "x")
    done = run("kg", "import", path, "--name", "x", "--columns", "head,tail,property")
    assert "9 facts between 10 entities, with 1 prop" in done.stderr
    path.write_text("Kopf\tArt\tZiel\ne1\tr1\te2\ne2\tr1\te3\n")
    assert "looks like a header" in refusal("kg", "import", path, "--name", "x")


@pytest.mark.parametrize("fact", ["Пушкин,жил,Бийск", "<x:Пушкин> <x:жил> <x:Бийск> ."])
def test_facts_in_another_encoding(tmp_path, fact):
    (path := tmp_path / "facts").write_bytes(fact.encode("cp1251"))
    assert "--encoding" in refusal("kg", "import", path, "--name", "x")
    assert "1 fact" in run("kg", "import", path, "--name", "x", "--encoding", "cp1251").stderr


def test_entities_and_properties_may_be_numbered_alike_and_missing_ones_are_listed(sqlite):
    flags = {"kg": "wikidata-nodes", "kg_source": str(FILES / "kg_integer_ids.tsv")}
    results_of(sqlite, dataset=str(FILES / "kg_integer_pairs.csv"), set=QUICK, **flags)
    (row,) = printed("kg", "audit", "--missing")
    assert (row["entity"], row["mention"], row["examples"]) == ("3", "Lima", 2)


@pytest.fixture
def small_set(tmp_path):
    names = ["Ann", "Bob", "Ada", "Tom", "Eve", "Joe"]
    rows = [{"text": f"<e1>{n}</e1> founded <e2>Acme</e2>.", "label": "founded"} for n in names]
    rows += [{"text": f"<e1>{n}</e1> was born in <e2>Paris</e2>.", "label": "born"} for n in names]
    return write(tmp_path / "set.csv", rows)


@pytest.mark.parametrize(
    "name", ["whitespace_token", "one_cut_utf8_word", "token_with_nbsp_and_number"]
)
def test_an_odd_word_costs_neither_training_nor_prediction(
    sqlite, small_set, tmp_path, monkeypatch, name
):
    monkeypatch.setenv("RECLI_GLOVE_PATH", str(FILES / f"vectors_{name}.vec"))
    database = open_database(Site.from_environment())
    results_of(database, dataset=str(small_set), set=QUICK)
    run("export", "--out", tmp_path / "model")
    found = {
        row["id"]: row["confidence"] for row in printed("predict", tmp_path / "model", small_set)
    }
    stored = printed("sql", "SELECT example_id, confidence FROM predictions")
    assert stored and all(found[r["example_id"]] == pytest.approx(r["confidence"]) for r in stored)


@pytest.mark.parametrize("lines", [None, 9], ids=["within a line", "at a line's end"])
def test_vectors_that_are_cut_short_are_refused_before_queueing(
    small_set, tmp_path, monkeypatch, lines
):
    cut = (FILES / "vectors_cut_short.vec").read_text().splitlines(keepends=True)[:lines]
    (path := tmp_path / "mine.vec").write_text("".join(cut))
    monkeypatch.setenv("RECLI_GLOVE_PATH", str(path))
    grid = ["submit-grid", "--dataset", small_set, *GLOVE, "--dry-run"]
    assert "mine.vec is cut short" in refusal(*grid)
    shutil.copy(FILES / "vectors_whitespace_token.vec", path)
    assert "Nothing was queued" in run(*grid).stdout
