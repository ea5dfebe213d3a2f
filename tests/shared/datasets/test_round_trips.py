"""Random examples, written in every layout, read back the same or are refused."""

import csv
import io
import json
import unicodedata
from dataclasses import dataclass

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recli.shared import text as text_module
from recli.shared.datasets.files import read_examples, scan_examples
from recli.shared.datasets.formats.json_input import json_items
from recli.shared.datasets.records import Reading
from recli.shared.datasets.writing import json_line

LETTERS = "abZßЖя鲁迅あ한שעकिล😀🎉é́7"
SIGNS = ["<<", ">>", "[[", "]]", "[", "]", "<", ">", '"', "'", ",", ";", "|", "#", "$", "{", "\\"]
letters = st.text(LETTERS, min_size=1, max_size=3).map(lambda w: unicodedata.normalize("NFC", w))
words = st.one_of(letters, letters, st.sampled_from([*SIGNS, "<e1>", "</e2>", "[E1]"]))


@dataclass(frozen=True)
class Drawn:
    words: list
    gap: str
    spans: list  # in words
    label: str

    @property
    def text(self):
        return self.gap.join(self.words)

    def characters(self, role):
        start, end = self.spans[role]
        before = len(self.gap.join([*self.words[:start], ""]))
        return before, before + len(self.gap.join(self.words[start:end]))

    def mention(self, role):
        return self.text[slice(*self.characters(role))]

    def marked(self, markers):
        cuts = []
        for role in range(2):
            start, end = self.characters(role)
            cuts += [(start, 1, -end, role, markers[2 * role])]
            cuts += [(end, 0, -start, -role, markers[2 * role + 1])]
        text = self.text
        for at, *_, marker in sorted(cuts, reverse=True):
            text = text[:at] + marker + text[at:]
        return text

    def columns(self):
        row = {"text": self.text, "label": self.label}
        for role, name in enumerate(("subject", "object")):
            row |= {name: self.mention(role), f"{name}_start": self.characters(role)[0]}
        return row


@st.composite
def examples(draw, gaps=(" ", "")):
    own = draw(st.lists(words, min_size=2, max_size=7))
    starts = [draw(st.integers(0, len(own) - 1)) for _ in range(2)]
    spans = [(start, draw(st.integers(start + 1, min(start + 3, len(own))))) for start in starts]
    label = draw(st.sampled_from(["born_in", "NA", "1.10", "né à", "出生", "=1", "Comment-On"]))
    return Drawn(own, draw(st.sampled_from(gaps)), spans, label)


def delimited(rows, separator):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for values in (rows[0], *(row.values() for row in rows)):
        book.active.append(list(values))
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
    book.save(file)
    return file.getvalue()


def lines(rows):
    return "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)


def marked(markers, write=lines):
    return lambda drawn: write([{"text": e.marked(markers), "label": e.label} for e in drawn])


def opennre(e, key):
    places = e.spans if key == "token" else [e.characters(role) for role in range(2)]
    h, t = ({"name": e.mention(role), "pos": places[role]} for role in range(2))
    return {key: e.words if key == "token" else e.text, "h": h, "t": t, "relation": e.label}


def tacred(e):
    (a, b), (c, d) = e.spans
    places = {"subj_start": a, "subj_end": b - 1, "obj_start": c, "obj_end": d - 1}
    return {"relation": e.label, "token": e.words, **places}


def fewrel(drawn):
    relations = {}
    for e in drawn:
        h, t = ([e.mention(role), "Q1", [list(range(*e.spans[role]))]] for role in range(2))
        relations.setdefault(e.label, []).append({"tokens": e.words, "h": h, "t": t})
    return json.dumps(relations)


def trex(number, e):
    subject, object = (
        {"uri": "Q1", "boundaries": e.characters(role), "surfaceform": e.mention(role)}
        for role in range(2)
    )
    triple = {"sentence_id": 0, "subject": subject, "predicate": {"uri": e.label}, "object": object}
    bounds = [[0, len(e.text)]]
    return {
        "docid": f"d{number}",
        "text": e.text,
        "sentences_boundaries": bounds,
        "triples": [triple],
    }


TAGS = ("<e1>", "</e1>", "<e2>", "</e2>")
BY_TOKENS = {
    "tacred": lambda drawn: json.dumps([tacred(e) for e in drawn], indent=1),
    "opennre tokens": lambda drawn: lines(opennre(e, "token") for e in drawn),
    "fewrel": fewrel,
}
BY_OFFSETS = {
    "opennre list": lambda drawn: json.dumps([opennre(e, "text") for e in drawn]),
    "trex": lambda drawn: json.dumps([trex(n, e) for n, e in enumerate(drawn)]),
    "csv": lambda drawn: delimited([e.columns() for e in drawn], ","),
    "tsv": lambda drawn: delimited([e.columns() for e in drawn], "\t").encode("utf-16"),
    "json lines": lambda drawn: lines(e.columns() for e in drawn),
    "xlsx": lambda drawn: workbook([e.columns() for e in drawn]),
}
BY_MARKERS = {
    "tags": marked(TAGS, lambda rows: delimited(rows, ";")),
    "other tags": marked(("[E1]", "[/E1]", "[E2]", "[/E2]")),
    "signs": marked(("<<", ">>", "[[", "]]")),
    "spaced signs": marked(("<< ", " >>", "[[ ", " ]]")),
    "semeval": lambda drawn: "".join(
        f'{n}\t"{e.marked(TAGS)}"\r\n{e.label}\r\nComment:\r\n\r\n' for n, e in enumerate(drawn)
    ),
}
LAYOUTS = BY_TOKENS | BY_OFFSETS | BY_MARKERS


def composed(text):
    return unicodedata.normalize("NFC", text)


def described(text, spans, label):
    return [composed(text), *(composed(text[:at]) for span in spans for at in span), label]


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=120)
@given(data=st.data())
def test_every_layout_gives_back_its_spans_and_labels(tmp_path_factory, layout, data):
    gaps = (" ",) if layout in BY_TOKENS else (" ", "")
    drawn = data.draw(st.lists(examples(gaps), min_size=1, max_size=3))
    content, path = LAYOUTS[layout](drawn), tmp_path_factory.getbasetemp() / "drawn"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    corpus = scan_examples(path, Reading())

    expected = [described(e.text, map(e.characters, range(2)), e.label) for e in drawn]
    for found in corpus:
        sentence = found.sentence
        expected.remove(described(sentence.text, [sentence.subject, sentence.object], found.label))
    assert len(expected) == len(corpus.bad_rows)
    if layout not in BY_MARKERS or not any({*e.text} & {*"<>[]"} for e in drawn):
        assert not expected, list(corpus.bad_rows)

    if corpus:
        path.write_text("\n".join(map(json_line, corpus)), "utf-8")
        assert list(read_examples(path)) == list(corpus)


@given(st.lists(examples(), min_size=1, max_size=5), st.integers(1, 50), st.sampled_from([None, 1]))
def test_a_list_is_read_alike_wherever_its_pieces_end(tmp_path_factory, drawn, size, indent):
    path = tmp_path_factory.getbasetemp() / "list.json"
    path.write_text(json.dumps([e.columns() for e in drawn], indent=indent))
    file = text_module.TextFile.open(path, None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "CHUNK", size)
        found = [item()["text"] for _, item in json_items(file)]
    assert found == [e.text for e in drawn]


def test_an_export_whose_text_looks_marked_reads_back_as_itself(tmp_path):
    row = {"text": "<e1>a</e1> <e2>b</e2>", "h": {"pos": [4, 5]}, "t": {"pos": [15, 16]}}
    (tmp_path / "set").write_text(json.dumps(row | {"relation": "r"}))
    (example,) = read_examples(tmp_path / "set")
    (tmp_path / "set").write_text(json_line(example))
    assert list(read_examples(tmp_path / "set")) == [example]
