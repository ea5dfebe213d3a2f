import csv
import gzip
import io
import json
from collections import Counter
from unicodedata import normalize

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recli.shared.datasets.example import Sentence
from recli.shared.datasets.files import read_examples
from recli.shared.datasets.formats.columns import chosen_columns
from recli.shared.datasets.markers import chosen_markers
from recli.shared.datasets.records import Reading
from recli.shared.errors import InputError
from recli.shared.text import read_text

ROWS = [
    ["1", "<e1>Chopin</e1> was born in <e2>Poland</e2>; he left, aged 20.", "born_in"],
    ["2", '"Déjà vu," wrote <e2>Émile Boirac</e2> of <e1>it</e1> — in “French”.', "NA"],
    ["3", "The <e1>engine</e1>s are <e2>oil</e2>-based.", "None"],
]
HEADER = ["id", "text", "label"]


def delimited(rows=(HEADER, *ROWS), **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_examples(tmp_path / name))

    return write_and_read


def test_markers_give_exact_spans_in_either_order(read):
    examples = read(delimited())
    assert [example.sentence.mentions for example in examples] == [
        ("Chopin", "Poland"),
        ("it", "Émile Boirac"),
        ("engine", "oil"),
    ]
    assert [example.label for example in examples] == ["born_in", "NA", "None"]


VARIANTS = {
    "bom": delimited().encode("utf-8-sig"),
    "utf-16": delimited(delimiter="\t").encode("utf-16"),
    "decomposed accents": normalize("NFD", delimited()),
    "semicolons": delimited(delimiter=";"),
    "crlf": delimited(lineterminator="\r\n"),
    "cr": delimited(lineterminator="\r"),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "bare tsv": "\n".join("\t".join(row) for row in (HEADER, *ROWS)),
    "header case": delimited([[" ID", "Text ", "LABEL"], *ROWS]),
    "empty rows": delimited([HEADER, [], ROWS[0], ["", "", ""], *ROWS[1:], []]),
    "title": delimited([["My text, with a label"], [], HEADER, *ROWS]),
    "sep line": "sep=;\n" + delimited(delimiter=";"),
    "extra columns": delimited([["", *HEADER, "notes", ""], *(["0", *r, "x", ""] for r in ROWS)]),
    "marker case": delimited().replace("e1>", "E1>"),
    "json list": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS], indent=1),
    "gzip": gzip.compress(delimited().encode()),
    "json lines": "\n\n".join(
        json.dumps({"ID": int(i), "Text": t, "label": x}) for i, t, x in ROWS
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, variant):
    assert read(VARIANTS[variant]) == read(delimited())


def test_numbers_as_labels_stay_as_written(read):
    lines = (f'{{"text": "<e1>a</e1> <e2>b</e2>", "label": {x}}}' for x in ("1", "1.10", "true"))
    assert [example.label for example in read("\n".join(lines))] == ["1", "1.10", "true"]


def test_mentions_are_found_as_whole_words_or_by_offset(read):
    header = ["text", "label", "subject", "object", "Object Start"]
    first, second = read(
        delimited(
            [
                header,
                ["The party had art", "a", "art", "The"],
                ["a b a b", "b", "a b a", "b", "6.0"],
            ]
        )
    )
    assert (first.sentence.subject, second.sentence.object) == ((14, 17), (6, 7))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data.csv is empty"),
        ("text,label\n", "data.csv has a header and no rows"),
        ("satz,label\nx,y\n", "no header with the columns text and label"),
        ("sentence,context,label\nx,y,z", "both sentence and context could be the text"),
        ('7\t"<e1>a</e1> <e2>b</e2>"\n\n', "line 1: the label is missing"),
        ("text,label,Label\nx,y,z", "two columns named label"),
        ("text,label\n\n<e1>a</e1> b,x", "line 3: the text must mark the object"),
        ("text,label\n</e1>a<e1> <e2>b</e2>,x", "line 2: the text must mark the subject"),
        ("text,label\n<e1> </e1> <e2>b</e2>,x", "line 2: the subject is empty"),
        ("text,label\n<e1>a</e1> <e2>b</e2>,", "line 2: the label is missing"),
        ("text,label\n<e1>a</e1>, <e2>b</e2>,x", "line 2: 3 fields under a header of 2"),
        ('text,label\n"<e1>a</e1> <e2>b</e2>,x\nmore,y', "line 2: a quoted field"),
        ("text,label,subject,object\nAda met Ada,x,Ada,met", "line 2: .*occurs 2.*subject_start"),
        ("text,label,subject,object\nAda met Bo,x,Ada,Al", "line 2: the object 'Al' is not in"),
        ("text,label,subject,object,object_start\nA b,x,A,b,1", "line 2: object_start is 1"),
        ("text,label,split\n<e1>a</e1><e2>b</e2>,x,tset", "line 2: the split is 'tset'"),
        (
            "id,text,label\n" + "7,<e1>a</e1><e2>b</e2>,x\n" * 2,
            "line 3: the id '7' is also on line 2",
        ),
        ("text,label\n<e1>a</e1><e2>b</e2>,x\n<e1>a</e1><e2>b</e2>,X", "line 3: the label 'X'"),
        (f"text,label\n<e1>a</e1><e2>b</e2>{'.' * 10_000},x", "line 2: the text has 10,002"),
        ('{"text": "a"}\n{"text"', "line 2: not JSON"),
        ('{"text": ' + "[" * 100_000, "line 1: not JSON"),
        ('{"text": ["a"]}', "line 1: text must be a string"),
        ('[{"text": "a"}]', "item 1: no subject is given"),
        (b"PK\x03\x04\x00\x00\x81\x8d\xff", "line 1 is not UTF-8"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_bad_input_is_refused_with_the_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_folder_gives_the_splits_and_an_empty_one_is_named(tmp_path):
    for name in ("Train.csv", "validation.csv", "test.csv"):
        (tmp_path / name).write_text(delimited(), "utf-8")
    assert [example.split for example in read_examples(tmp_path)[::3]] == ["train", "dev", "test"]
    (tmp_path / "validation.csv").write_text("text,label\n")
    with pytest.raises(InputError, match=r"validation\.csv has a header and no rows"):
        read_examples(tmp_path)


words = st.text(st.characters(exclude_characters="<", exclude_categories=["Cs"]), max_size=8)
mentions = words.filter(str.strip)


@given(words, mentions, words, mentions, words)
def test_the_marked_text_is_the_mention(before, first, between, second, after):
    sentence = Sentence.from_marked(f"{before}<e2>{first}</e2>{between}<e1>{second}</e1>{after}")
    assert sentence.mentions == tuple(normalize("NFC", m.strip()) for m in (second, first))


@given(st.text("ab ,\n°éЖ→ß\u200b中😀"))
def test_valid_utf_8_is_never_taken_for_anything_else(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    path.write_bytes(text.encode())
    assert read_text(path) == text


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_a_workbook_reads_like_its_csv_whatever_its_name(read):
    typed = [[float(number), text, label] for number, text, label in ROWS]
    content = workbook(Notes=[["Read me"]], Data=[["My data"], [], ["ID", "Text", "Label"], *typed])
    assert read(content, "data") == read(delimited())
    with pytest.raises(InputError, match="cut short"):
        read(content[:-99], "data.xlsx")
    with pytest.raises(InputError, match="sheet Data, row 3: the label is missing"):
        read(workbook(Data=[HEADER, ROWS[0], ROWS[1][:2]]), "data.xlsx")


def test_several_sheets_are_splits_or_else_ambiguous(read):
    splits = read(workbook(Train=[HEADER, *ROWS[:2]], test=[HEADER, ROWS[2]]), "data.xlsx")
    assert [example.split for example in splits] == ["train", "train", "test"]
    with pytest.raises(InputError, match="on the sheets old, new"):
        read(workbook(old=[HEADER, *ROWS], new=[HEADER, *ROWS]), "data.xlsx")


OPENNRE = {"relation": "r", "h": {"pos": [2, 4]}, "t": {"pos": [0, 1]}}


@pytest.mark.parametrize(
    "content",
    [
        "Sentence,Relation\n[E2]Ann[/E2] founded [E1]Acme Inc[/E1],r",
        "sentence,class\n<OBJ>Ann</OBJ> founded <SUBJ>Acme Inc</SUBJ>,r",
        "text,label\n[[Ann]] founded <<Acme Inc>>,r",
        "text,label,sentence,head,tail\nAnn founded Acme Inc,r,7,Acme Inc,Ann",
        '1\t"<e2>Ann</e2> founded <e1>Acme Inc</e1>"\r\nr\r\nComment: "fine"\r\n',
        json.dumps(OPENNRE | {"token": ["Ann", "founded", "Acme", "Inc"]}),
        json.dumps(
            OPENNRE | {"text": "Ann founded Acme Inc", "h": {"pos": [12, 20]}, "t": {"pos": [0, 3]}}
        ),
    ],
)
def test_other_tools_columns_markers_and_layouts(read, content):
    (example,) = read(content)
    assert (example.sentence.text, example.label) == ("Ann founded Acme Inc", "r")
    assert (example.sentence.subject, example.sentence.object) == ((12, 20), (0, 3))


def test_a_user_can_name_any_columns_and_markers(tmp_path):
    (tmp_path / "set").write_text("text,Satz,Art\nignored,# Ann # gründete $ Acme $,r\n", "utf-8")
    reading = Reading(chosen_columns({"Text": "satz", "label": "ART"}), chosen_markers("$,$,#,#"))
    assert read_examples(tmp_path / "set", reading)[0].sentence.mentions == ("Acme", "Ann")


def test_a_folders_files_may_have_more_in_their_names(tmp_path, public_data):
    for name in ("TRAIN_FILE.TXT", "TEST_FILE_FULL.TXT"):
        (tmp_path / name).symlink_to(public_data(f"semeval/{name}"))
    (tmp_path / "wiki80_val.txt.gz").symlink_to(public_data("layouts/wiki80.opennre.txt.gz"))
    (tmp_path / "run_test.py").touch()
    splits = Counter(example.split for example in read_examples(tmp_path))
    assert splits == {"train": 8000, "dev": 3920, "test": 2717}
