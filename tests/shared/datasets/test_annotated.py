"""Annotation tools' exports, as pairs with an account of every annotation."""

import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recli
from recli.shared.datasets.files import read_examples
from tests.cases.support import checked, demo_rows, exported, refusal
from tests.support import annotations as tools
from tests.support.annotations import LIVES, Marked, marked, write_json
from tests.support.processes import run

BORN = marked("[Ada|P] was born in [London|L] .", (0, 1, "born_in"))
APART = marked("[Ada|P] met [Bo|P]. Both left. They saw [Rome|L].", (0, 2, "saw"), (0, 1, "met"))


def relations(path, *flags):
    rows = exported(path, *flags)
    return [(r["subject"], r["label"], r["object"]) for r in rows if r["label"] != "no_relation"]


def account(path, *flags):
    found = json.loads(run("data", "check", path, *flags, "--format", "json", status=2).stdout)
    for kind in ("documents", "entities", "relations"):
        fates = found["annotations"][kind]
        assert found[kind] == sum(n for fate, n in fates.items() if fate != "reasons")
    return found["annotations"]


@st.composite
def sentences(draw):
    vocabulary = ["ada", "😀x", "né", "ne\u0301e", "東京", "a|b", "c\\d", "*", "_", "<b>", "5%"]
    words = draw(st.lists(st.sampled_from(vocabulary), min_size=3, max_size=7))
    starts = [sum(len(word) + 1 for word in words[:n]) for n in range(len(words) + 1)]
    span = st.tuples(*[st.integers(0, len(words) - 1)] * 2).map(lambda ends: tuple(sorted(ends)))
    spans = draw(st.lists(span, min_size=2, max_size=4, unique=True))
    entities = [(starts[a], starts[b + 1] - 1, draw(st.sampled_from("PL"))) for a, b in spans]
    numbers = st.integers(0, len(entities) - 1)
    related = st.tuples(numbers, numbers, st.sampled_from(["born_in", "met"]))
    return Marked(" ".join(words), entities, draw(st.lists(related, max_size=4, unique=True)))


@settings(max_examples=25)
@given(sentences())
def test_every_format_gives_the_same_pairs(document):
    def pairs(write):
        with tempfile.TemporaryDirectory() as folder:
            corpus = read_examples(write(Path(folder), [document]))
        return Counter((*vars_of(e.sentence), e.label) for e in corpus)

    def vars_of(sentence):
        return sentence.text, sentence.subject, sentence.object, sentence.types

    first, *others = map(pairs, tools.WRITERS)
    assert all(own == first for own in others)
    count, joined = len(document.entities), {(a, b) for a, b, _ in document.relations if a != b}
    labels = Counter(key[-1] for key in first.elements())
    assert labels.pop("no_relation", 0) == count * (count - 1) - len(joined)
    assert labels == Counter(label for *_, label in document.relations)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("prodigy", (149, 466, 267)),
        ("webanno/pcmsp/dev", (31, None, 1392)),
        ("webanno/pcmsp/test", (30, None, 1376)),
        ("conll04", (922 + 231 + 288, 3377 + 893 + 1079, 1283 + 343 + 422)),
        ("maintie", (1076, 3397, 2341)),
        ("brat/documents", (230, 21_345, 14_262 + 4140)),
    ],
)
def test_real_exports_have_their_published_counts(public_data, name, counts):
    corpus = read_examples(public_data(f"annotated/{name}"))
    read = map(corpus.account.read, ("documents", "entities", "relations"))
    assert all(count in (None, own) for count, own in zip(counts, read, strict=True))
    for number, passage in corpus.passages:
        for entity, (start, end) in zip(passage.entities, passage.places, strict=True):
            written = corpus.documents[number].text[entity.start : entity.end]
            assert passage.text[start:end] == written or not written.isascii() or "B-" in written


def test_inceptions_samples_are_read_with_their_direction(public_data):
    for path in sorted(public_data("annotated/webanno/inception").glob("*.tsv")):
        assert relations(path), path.name
    assert relations(path.with_name("testSubTokenRelation2.tsv")) == [("T", "related", "again")]


def test_brat_has_events_fragments_equivalents_ids_and_counted_line_ends(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Title\r\n\r\nMix red and blue ink with water (H2O).")
    (tmp_path / "a.ann").write_text(
        "T1\tStep 9 12\tMix\nT2\tInk 13 16;26 29\tred ink\nT3\tInk 21 29\tblue ink\n"
        "T4\tFluid 35 40\twater\nT5\tFluid 42 45\tH2O\nE1\tStep:T1 Theme:T2 Theme2:T3\n"
        "R1\tuses Arg2:E1 Arg1:T4\t\n*\tEquiv T4 T5\nA1\tNegated E1\n#1\tNote T1\tcheck\n"
        "N1\tReference T4 Wikidata:Q283\twater\nR2\tuses Arg1:T1 Arg2:T99\n"
    )
    assert sorted(relations(tmp_path)) == [
        ("H2O", "Equiv", "water"),
        ("Mix", "Theme", "blue ink"),
        ("Mix", "Theme", "red and blue ink"),
        ("Mix", "uses", "water"),
        ("water", "Equiv", "H2O"),
    ]
    assert {r.get("object_id") for r in exported(tmp_path) if r["object"] == "water"} == {"Q283"}
    found = account(tmp_path)
    assert found["relations"]["reasons"] == {"set_aside": {"it names no entity of its text": 1}}
    assert found["not_read"] == {"attributes": 1, "notes": 1}
    before = exported(tmp_path)
    (tmp_path / "a.txt").write_bytes((tmp_path / "a.txt").read_bytes().replace(b"\r", b""))
    assert [row["subject"] for row in exported(tmp_path)] == [row["subject"] for row in before]


def test_wrong_offsets_are_a_bad_row_that_can_be_skipped(tmp_path):
    tools.brat(tmp_path / "set", [BORN, APART])
    (tmp_path / "set" / "1.txt").write_text(f"New title. {APART.text}")
    message = refusal("data", "export", tmp_path / "set")
    assert "1.ann: the entity T0 has 'Ada' at 0 to 3, where the text has 'New'" in message
    assert relations(tmp_path / "set", "--skip-bad-rows") == [("Ada", "born_in", "London")]


def test_half_of_the_annotators_must_agree_unless_one_is_the_curator(tmp_path):
    other = BORN._replace(relations=[(0, 1, "died_in")])
    votes = [{"result": tools.studio_results(own)} for own in (BORN, other, BORN, other)]
    votes[3]["was_cancelled"] = True
    path = write_json(tmp_path / "tasks.json", [tools.task(BORN, *votes)], as_list=True)
    assert relations(path) == [("Ada", "born_in", "London")]
    fates = account(path)["relations"]
    assert (fates["used"], fates["merged"], fates["set_aside"]) == (1, 1, 2)
    votes[1]["ground_truth"] = True
    write_json(path, [tools.task(BORN, *votes)], as_list=True)
    assert relations(path) == [("Ada", "died_in", "London")]


def test_label_studio_has_both_directions_several_labels_and_no_predictions(tmp_path):
    results = tools.studio_results(BORN)
    results[2] |= {"direction": "bi", "labels": ["near", "likes"]}
    results += [{"id": "e0", "type": "choices", "value": {"choices": ["sure"]}}]
    results += [{"type": "relation", "from_id": "e0", "to_id": "e1", "direction": "right"}]
    guess = {"data": {"text": APART.text}, "predictions": [{"result": tools.studio_results(APART)}]}
    tasks = [tools.task(BORN, {"result": results}), guess]
    rows = exported(path := write_json(tmp_path / "tasks.json", tasks, as_list=True))
    assert [(row["subject"], row["label"], row.get("pair_status")) for row in rows] == [
        (subject, *own)
        for subject in ("Ada", "London")
        for own in (("near", None), ("likes", "further_label"))
    ]
    found = account(path)
    assert found["documents"]["reasons"] == {"set_aside": {"not annotated": 1}}
    assert found["relations"]["reasons"] == {"set_aside": {"it has no label": 1}}


def test_a_zip_has_a_file_for_each_member_or_a_whole_project(tmp_path):
    unopened = Marked(BORN.text, [], [])
    for name, own in (("ann", BORN), ("bo", unopened), ("cy", unopened)):
        write_json(tmp_path / "doccano" / f"{name}.jsonl", [tools.doccano_record(own)])
    for place, own in (
        ("annotation/test.txt/ann.tsv", BORN._replace(relations=[(1, 0, "wrong")])),
        ("curation/test.txt/CURATION_USER.tsv", BORN),
    ):
        (path := tmp_path / "inception" / place).parent.mkdir(parents=True)
        path.write_text(tools.webanno_text(own))
    tools.brat(tmp_path / "brat" / "collection", [BORN])
    for name, packing in (("doccano", "zip"), ("inception", "zip"), ("brat", "gztar")):
        archive = shutil.make_archive(tmp_path / name, packing, tmp_path / name)
        assert relations(archive) == [("Ada", "born_in", "London")]


def test_prodigy_has_only_what_is_accepted_and_may_say_that_there_is_no_relation(tmp_path):
    said = marked("[Cy|P] saw [Rome|L]", (0, 1, "No-rel"), (1, 0, "Nothing"))
    records = [tools.prodigy_record(APART, "reject"), *map(tools.prodigy_record, (BORN, said))]
    path = write_json(tmp_path / "db.jsonl", records)
    assert relations(path) == [("Ada", "born_in", "London"), ("Rome", "Nothing", "Cy")]
    fates = account(path, "--negative-label", "Nothing")["relations"]
    assert fates["reasons"]["used"] == {"No-rel, as a negative": 1, "Nothing, as a negative": 1}
    assert fates["reasons"]["set_aside"] == {"rejected": 2}


def test_a_window_brings_a_relation_within_reach(tmp_path):
    path = tools.prodigy(tmp_path, [APART])
    for window, status, pairs in ((1, "out_of_reach", 3), (2, "out_of_reach", 3), (3, None, 6)):
        rows = exported(path, "--window", window)
        (saw,) = (row for row in rows if row["label"] == "saw")
        assert (saw.get("pair_status"), saw["text"], len(rows)) == (status, APART.text, pairs)
    assert account(path)["relations"]["out_of_reach"] == 1
    (tmp_path / "table.jsonl").write_text(run("data", "export", path).stdout)
    assert exported(tmp_path / "table.jsonl") == exported(path)


def test_splits_keep_documents_whole_or_follow_the_folders(tmp_path):
    rows = exported(LIVES)
    assert len({(row["document"], row["split"]) for row in rows}) == 30
    assert checked(LIVES)["metric"] == "micro_f1" and len({row["split"] for row in rows}) == 3
    for split, names in (("train", "[a-m]*"), ("Test set", "[n-z]*")):
        (tmp_path / "set" / split).mkdir(parents=True)
        for file in LIVES.glob(names):
            shutil.copy(file, tmp_path / "set" / split)
    tested = {row["document"] for row in exported(tmp_path / "set") if row["split"] == "test"}
    assert tested == {f"Test set/{file.name}" for file in LIVES.glob("[n-z]*.txt")}
    tools.brat(tmp_path / "set" / "more", [BORN])
    assert "its name gives no split" in refusal("data", "export", tmp_path / "set")


def test_the_treebanks_brackets_are_brackets(tmp_path):
    document = marked("[Ada|P] -LRB- [London|L] -RRB-", (0, 1, "born_in"))
    row = exported(tools.dygie(tmp_path, [document]))[0]
    assert (row["text"], row["object_start"]) == ("Ada ( London )", 6)


@pytest.mark.parametrize(
    ("name", "contents", "said"),
    [
        ("a.json", '[{"title": "A", "sents": [["a"]], "vertexSet": [], "labels": []}]', "DocRED"),
        ("a.txt", "123|t|A title\n123|a|An abstract\n123\t0\t1\tA\tGene\t7\n", "PubTator"),
        ("a.xml", '<?xml version="1.0"?>\n<collection><document><passage>', "BioC"),
        ("a.json", '{"source": "x", "documents": [{"id": "1", "passages": []}]}', "BioC"),
        ("a.json", '[{"text": "a", "label": [], "annotator": 1, "annotation_id": 1}]', "JSON-MIN"),
    ],
)
def test_other_formats_are_refused_by_name(tmp_path, name, contents, said):
    (tmp_path / name).write_text(contents)
    assert said in refusal("data", "check", tmp_path / name)


def test_parquet_and_rows_in_memory_are_read_as_a_file_is(tmp_path):
    pd.DataFrame(demo_rows()).to_parquet(tmp_path / "demo.parquet")
    assert exported(tmp_path / "demo.parquet") == exported("demo")
    documents = [marked(f"[Ada|P] met [Bo|P] on day {n}", (0, 1, "met")) for n in range(9)]
    pd.DataFrame(records := list(map(tools.spert_record, documents))).to_parquet(
        tmp_path / "a.parquet"
    )
    with recli.Project(quiet=True) as project:
        frames = [project.examples(own) for own in (records, tmp_path / "a.parquet")]
    assert len(frames[0]) == 18 and frames[0].label.equals(frames[1].label)
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "demo.parquet").read_bytes()[:999])
    assert "cut short or damaged" in refusal("data", "check", tmp_path / "cut.parquet")
