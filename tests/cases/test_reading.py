import gzip
import json
import os
import shutil
import unicodedata

import pytest

from tests.cases.support import (
    FILES,
    GLOVE,
    checked,
    exported,
    mentions,
    plain_rows,
    refusal,
    suggested,
    write,
)
from tests.support.grids import column, submit
from tests.support.processes import run


@pytest.mark.parametrize(
    ("name", "line", "encoding", "subject"),
    [
        ("enc_1251.csv", 2, "cp1251", "Пушкин"),
        ("enc_gbk.csv", 2, "gbk", "鲁迅0"),
        ("enc_onebyte.csv", 22, None, "Dvorák 0"),
        ("enc_bom_onebyte.csv", 22, None, "Dvorák 0"),
    ],
)
def test_an_encoding_is_never_guessed(tmp_path, name, line, encoding, subject):
    message = refusal("data", "check", FILES / name)
    assert f"line {line} is not UTF-8" in message and "--encoding" in message
    if encoding:
        assert mentions(FILES / name, "--encoding", encoding)[0][0] == subject
    else:
        lines = (FILES / name).read_bytes().splitlines(keepends=True)
        lines[line - 1] = lines[line - 1].decode(errors="replace").encode()
        (tmp_path / name).write_bytes(b"".join(lines))
        assert mentions(tmp_path / name)[0][0] == subject


def test_the_line_of_a_stray_byte_is_right_far_into_a_file(tmp_path):
    path = write(tmp_path / "set.csv", plain_rows(3000))
    path.write_bytes(path.read_bytes().replace(b"day 2500", b"d\xe4y"))
    assert "line 2502 is not UTF-8" in refusal("data", "check", path)
    assert checked(path, "--encoding", "latin-1")["examples"] == 3000


def test_utf_16_without_a_mark_is_refused_until_it_is_named(tmp_path):
    path = write(tmp_path / "set.csv", plain_rows(9), encoding="utf-16-be")
    assert "--encoding" in refusal("data", "check", path)
    assert checked(path, "--encoding", "UTF-16BE")["examples"] == 9
    assert "not a text encoding" in refusal("data", "check", path, "--encoding", "base64")


@pytest.mark.parametrize(
    "command",
    [
        *("submit-grid", "data check", "data export", "predict", "score", "fetch"),
        *("parses export", "parses import", "kg import", "train-parser"),
    ],
)
def test_every_command_that_reads_text_takes_an_encoding(command):
    assert "--encoding" in run(*command.split(), "--help").stdout


def test_offsets_that_contradict_their_names_are_bad_rows_that_name_their_convention():
    path = FILES / "opennre_pos_contradicts_name.jsonl"
    conventions = ["UTF-16", "line end", "inclusive ends", "from 1", "counted tokens"]
    problems = checked(path, status=2)["problems"]
    assert len(problems) == 5 and all(map(str.__contains__, problems, conventions, strict=True))
    assert mentions(path, "--skip-bad-rows")[0] == ("Ann", "Acme")
    assert "UTF-16" in refusal("data", "export", FILES / "opennre_utf16_offsets.jsonl")


def opennre(text, head, tail):
    key = "text" if isinstance(text, str) else "token"
    h, t = ({"name": name, "pos": [start, end]} for name, start, end in (head, tail))
    return {key: text, "h": h, "t": t, "relation": "r"}


@pytest.mark.parametrize(
    ("row", "convention"),
    [
        (opennre("鲁迅出生于绍兴。", ("鲁迅", 0, 1), ("绍兴", 5, 6)), "inclusive"),
        (opennre("鲁迅出生于绍兴。", ("鲁迅", 0, 2), ("绍兴", 4, 6)), "gives '于绍'"),
        (opennre("Пушкин жил в Москве тогда же", ("Пушкин", 0, 12), ("жил", 13, 19)), "UTF-8"),
        (opennre(["Ada", "saw", "Rome", "."], ("Ada", 1, 2), ("Rome", 3, 4)), "from 1"),
        (opennre("राम दिल्ली गया", ("राम", 0, 3), ("दिल्ली", 4, 9)), "दिल्ली"),
    ],
    ids=range(5),
)
def test_offsets_are_checked_in_any_script_and_in_tokens(tmp_path, row, convention):
    assert convention in checked(write(tmp_path / "set.jsonl", [row]), status=2)["problems"][0]


def test_a_whole_word_stands_under_another_name_also_in_a_list(tmp_path):
    rows = [
        opennre("She left the US.", ("Ada Lovelace", 0, 3), ("United States", 13, 15)),
        opennre("周树人出生于绍兴。", ("鲁迅", 0, 3), ("绍兴", 6, 8)),
        opennre(["She", "left", "Rome"], ("Ada", 0, 1), ("rome", 2, 3)),
    ]
    (tmp_path / "set.json").write_text(json.dumps(rows, indent=1))
    assert mentions(tmp_path / "set.json") == [("She", "US"), ("周树人", "绍兴"), ("She", "Rome")]


def test_the_markers_signs_may_be_part_of_the_text(tmp_path):
    rows = exported(FILES / "marker_in_text.jsonl")
    assert rows[0]["text"] == "Cocaine blocks DAT in the order A >> B."
    assert [row["subject"] for row in rows] == ["Cocaine", "2-[[4-chlorophenyl]methyl]pyridine"]
    texts = ["<< ATP >> binds [[[ PI(4)P ]]].", "<< ATP >> binds [[ [Ca2+] ]]."]
    first, second = exported(write(tmp_path / "s.csv", [{"text": t, "label": "a"} for t in texts]))
    assert (first["text"], first["object"], second["object"]) == (
        "ATP binds [PI(4)P].",
        "PI(4)P",
        "[Ca2+]",
    )


def test_a_bracket_at_a_marker_gives_the_exact_span_or_a_bad_row(tmp_path):
    (problem,) = checked(FILES / "bracket_in_mention.jsonl", status=2)["problems"]
    assert "line 2" in problem and "'[Ca2+]' or 'Ca2+'" in problem and "<e1>" in problem
    text = (FILES / "bracket_in_mention.jsonl").read_text()
    mended = text.replace(
        "<<Cocaine>> raises [[[Ca2+]]]", "<e1>Cocaine</e1> raises <e2>[Ca2+]</e2>"
    )
    (tmp_path / "set.jsonl").write_text(mended)
    assert [object for _, object in mentions(tmp_path / "set.jsonl")] == ["[3H]dopamine", "[Ca2+]"]


@pytest.mark.parametrize("text", ["<e1>Ada</e1> met <e2>Bo</e2>", "[[ Bo ]] met << Ada >>"])
def test_markers_must_agree_with_the_columns(tmp_path, text):
    row = {"text": text, "label": "a", "subject": "Bo", "object": "Ada"}
    (problem,) = checked(write(tmp_path / "set.csv", [row]), status=2)["problems"]
    assert "marks 'Ada' as the subject, not 'Bo'" in problem
    mended = [row | {"subject": "ada", "object": ""}]
    assert mentions(write(tmp_path / "set.csv", mended)) == [("Ada", "Bo")]


@pytest.mark.parametrize(
    "labels", [("1", "1.0"), ("no relation", "no_relation"), ("NoRelation", "no-relation")]
)
def test_two_spellings_of_a_label_are_refused_even_when_rows_may_be_skipped(tmp_path, labels):
    path = write(tmp_path / "set.csv", plain_rows(30, [*labels, "x"]))
    assert repr(labels[1]) in checked(path, status=2)["problems"][0]
    assert "Spell them alike" in refusal("data", "export", path, "--skip-bad-rows")
    assert checked(write(path, plain_rows(30, [labels[0], "x"])))["examples"] == 30
    assert checked(write(path, plain_rows(36, ["1", "-1", "1.1", "1.10", "1-1", "11"])))["labels"]


@pytest.mark.parametrize(
    "label",
    ["none", "NoRelation", "No-rel", "N/A", "unrelated", "NOT_RELATED", "O", "[no relation]"],
)
def test_the_negative_class_is_recognised_and_said(tmp_path, label):
    path = write(tmp_path / "set.csv", plain_rows(30, [label, "a", "b"]))
    said = run("submit-grid", "--dataset", path, *GLOVE, "--dry-run").stderr
    assert "micro_f1" in said and f"the negative class is {label!r}" in said
    assert (checked(path)["metric"], checked(path)["negative_label"]) == ("micro_f1", label)


@pytest.mark.parametrize("label", ["unknown", "Negative", "FALSE", "0"])
def test_a_label_that_may_be_negative_gets_a_note(tmp_path, label):
    path = write(tmp_path / "set.csv", plain_rows(30, [label, "a"]))
    said = run("data", "check", path).stdout
    assert "macro_f1" in said and "no negative class" in said
    assert checked(path, *suggested(said, "--negative-label"))["negative_label"] == label


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_table_without_a_header_is_read_by_the_positions_that_its_refusal_suggests(
    tmp_path, separator
):
    rows = [
        {"s": f"Ann{n}", "o": "Rome", "l": "ab"[n % 2], "t": f"Ann{n} saw Rome, at last."}
        for n in range(20)
    ]
    path = write(tmp_path / "set.csv", rows, header=False, delimiter=separator)
    flags = suggested(refusal("data", "check", path).partition("guess")[2], "--column")
    assert "text=4" in flags and mentions(path, *flags) == [(r["s"], "Rome") for r in rows]
    assert len(exported(write(path, rows, delimiter=separator), *flags)) == 20


def test_numbers_that_pandas_wrote_as_a_header_stay_names(tmp_path):
    rows = [{"0": row["text"], "1": row["label"]} for row in plain_rows(10)]
    flags = ["--column", "text=0", "--column", "label=1"]
    assert len(exported(write(tmp_path / "set.csv", rows), *flags)) == 10


def test_repeated_mentions_can_be_taken_by_nearness(tmp_path):
    text = "Ann left, and Bo asked why Bo met Ann."
    rows = [{"text": text, "label": "a", "subject": s, "object": "Ann"} for s in ("Bo", "Ann")]
    path = write(tmp_path / "set.csv", rows)
    found = exported(path, *suggested(refusal("data", "export", path), "--mentions")[:2])
    assert [(r["subject_start"], r["object_start"]) for r in found] == [(27, 34), (0, 34)]


def test_many_rows_with_one_fault_are_one_message_and_can_be_skipped(tmp_path):
    rows = plain_rows(60) + [{"text": f"<e1>Ann</e1> alone {n}", "label": "a"} for n in range(4340)]
    path = write(tmp_path / "set.csv", rows)
    shown = run("data", "check", path, status=2).stdout.splitlines()
    assert "line 62" in shown[1] and "4,340 rows" in shown[2] and len(shown) < 20
    assert len(checked(path, status=2)["problems"]) == 4340
    assert "--skip-bad-rows" in refusal("submit-grid", "--dataset", path)
    found = checked(path, "--skip-bad-rows")
    assert (found["examples"], found["skipped"], found["problems"]) == (60, 4340, [])


def test_an_open_quote_costs_only_its_own_row(tmp_path):
    path = write(tmp_path / "set.csv", plain_rows(20))
    path.write_text(path.read_text().replace("<e1>Ann</e1> saw <e2>Bo</e2> on day 3", '"So', 1))
    assert "line 5: a quoted field" in checked(path, status=2)["problems"][0]
    assert checked(path, "--skip-bad-rows")["examples"] == 19


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mention_with_leading_space.csv", ("Ada", "Paris")),
        ("text_with_leading_space.csv", ("Ada", "Rome")),
        ("decomposed_text_composed_mention.csv", ("José", "Lima")),
        ("semeval_comment.txt", ("critic 1", "book")),
    ],
)
def test_ordinary_files_are_read(name, expected):
    assert not [p for p in json.loads(_check(name).stdout)["problems"] if ", line " in p]
    assert mentions(FILES / name)[0] == expected


def _check(name):
    status = 0 if name.startswith("semeval") else 2  # one row is too few to train on
    return run("data", "check", FILES / name, "--format", "json", status=status)


@pytest.mark.parametrize("start", [9, 11], ids=["composed", "decomposed"])
def test_an_offset_may_count_accents_either_way(tmp_path, start):
    text = unicodedata.normalize("NFD", "Él olió  Málaga y Málaga")
    row = {"text": text, "label": "a", "subject": "Él", "object": "Málaga", "object_start": start}
    assert exported(write(tmp_path / "set.csv", [row]))[0]["object_start"] == 9


def test_a_nul_is_a_bad_row_in_any_layout(tmp_path):
    tacred = {"token": ["a", "b"], "subj_start": 0, "subj_end": 0, "obj_start": 1, "obj_end": 1}
    rows = [tacred | {"relation": "r"}, tacred | {"relation": "r", "token": ["a\0", "b"]}]
    (tmp_path / "set.json").write_text(json.dumps(rows))
    write(tmp_path / "set.csv", [*plain_rows(2), {"text": "<e1>a</e1> <e2>b</e2>", "label": "\0"}])
    for path in (FILES / "nul.xlsx", tmp_path / "set.json", tmp_path / "set.csv"):
        (problem,) = checked(path, status=2)["problems"]
        assert "NUL" in problem and exported(path, "--skip-bad-rows")


def test_a_files_name_need_not_be_utf_8(tmp_path, database):
    path = write(tmp_path / "set.csv", plain_rows(20))
    try:
        path = shutil.copy(path, tmp_path / os.fsdecode(b"donn\xe9es.csv"))
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    submit(database, dataset=str(path))
    assert column(database, "SELECT dataset FROM results") == ["donn\ufffdes"]


def test_too_many_short_rows_are_refused_before_they_are_read(tmp_path):
    member = gzip.compress(b"x,y\n" * 100_000)
    (tmp_path / "set.csv.gz").write_bytes(gzip.compress(b"text,label\n") + member * 51)
    assert "limit of 5,000,000 rows" in refusal("data", "check", tmp_path / "set.csv.gz")
