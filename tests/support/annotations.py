"""One small document, written as each annotation tool would export it."""

import json
import re
from pathlib import Path
from typing import NamedTuple

LIVES = Path(__file__).parents[2] / "examples" / "lives"
UNREAD = LIVES.with_name("unread")


class Marked(NamedTuple):
    text: str
    entities: list  # of start, end and type
    relations: list  # of two entities' numbers and a label


def marked(source, *relations):
    """From text such as `[Ada|P] met [Bo|P]`."""
    text, entities = "", []
    for number, piece in enumerate(re.split(r"\[(.*?)\]", source, flags=re.DOTALL)):
        words, _, kind = piece.rpartition("|") if number % 2 else (piece, "", "")
        entities += [(len(text), len(text) + len(words), kind)] * (number % 2)
        text += words
    return Marked(text, entities, list(relations))


def units(text, offset):
    return len(text[:offset].encode("utf-16-le")) // 2


def write_json(path, records, indent=None, as_list=False):
    parts = [records] if as_list else records
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(own, indent=indent) + "\n" for own in parts))
    return path


def brat(folder, documents):
    folder.mkdir(parents=True, exist_ok=True)
    for number, (text, entities, relations) in enumerate(documents):
        lines = [
            f"T{n}\t{kind} {a} {b}\t{' '.join(text[a:b].split())}"
            for n, (a, b, kind) in enumerate(entities)
        ]
        lines += [f"R{n}\t{r} Arg1:T{a} Arg2:T{b}\t" for n, (a, b, r) in enumerate(relations)]
        (folder / f"{number}.txt").write_bytes(text.encode())
        (folder / f"{number}.ann").write_text("\n".join(lines), "utf-8")
    return folder


def studio_results(document, count=lambda _, offset: offset):
    text, entities, relations = document
    spans = [
        {"start": count(text, a), "end": count(text, b), "text": text[a:b], "labels": [kind]}
        for a, b, kind in entities
    ]
    return [{"id": f"e{n}", "type": "labels", "value": own} for n, own in enumerate(spans)] + [
        {
            "type": "relation",
            "from_id": f"e{b}",
            "to_id": f"e{a}",
            "direction": "left",
            "labels": [r],
        }
        for a, b, r in relations
    ]


def task(document, *annotations):
    data = {"source": "a longer field than the text " * 20, "body": document.text}
    return {
        "data": data,
        "annotations": list(annotations or [{"result": studio_results(document)}]),
    }


def label_studio(folder, documents):
    return write_json(folder / "export.json", list(map(task, documents)), as_list=True)


def old_label_studio(folder, documents):
    tasks = [
        {"data": {"text": own.text}, "completions": [{"result": studio_results(own, units)}]}
        for own in documents
    ]
    return write_json(folder / "export.json", tasks, as_list=True)


def doccano_record(document):
    text, entities, relations = document
    return {
        "text": text,
        "entities": [
            {"id": 90 - n, "label": k, "start_offset": units(text, a), "end_offset": units(text, b)}
            for n, (a, b, k) in enumerate(entities)
        ],
        "relations": [{"from_id": 90 - a, "to_id": 90 - b, "type": r} for a, b, r in relations],
    }


def doccano(folder, documents):
    return write_json(folder / "all.jsonl", map(doccano_record, documents), indent=2)


def prodigy_record(document, answer="accept"):
    text, entities, relations = document
    spans = [{"start": a, "end": b, "label": kind} for a, b, kind in entities]
    related = [
        {"head": 0, "child": 0, "head_span": spans[a], "child_span": spans[b], "label": label}
        for a, b, label in relations
    ]
    return {"text": text, "spans": spans, "relations": related, "answer": answer}


def prodigy(folder, documents):
    return write_json(folder / "db.jsonl", map(prodigy_record, documents))


def _tokens(document):
    """With each entity's first and last token, and its type."""
    tokens = list(re.finditer(r"\S+", document.text))
    starts, ends = [own.start() for own in tokens], [own.end() for own in tokens]
    return tokens, [(starts.index(a), ends.index(b), kind) for a, b, kind in document.entities]


def spert_record(document):
    tokens, entities = _tokens(document)
    return {
        "tokens": [own[0] for own in tokens],
        "entities": [{"start": a, "end": b + 1, "type": kind} for a, b, kind in entities],
        "relations": [{"head": a, "tail": b, "type": r} for a, b, r in document.relations],
    }


def spert(folder, documents):
    return write_json(folder / "all.json", list(map(spert_record, documents)), as_list=True)


def crossre(folder, documents):
    records = []
    for document in documents:
        tokens, ner = _tokens(document)
        related = [
            [*ner[a][:2], *ner[b][:2], r, "", False, False] for a, b, r in document.relations
        ]
        records.append({"sentence": [own[0] for own in tokens], "ner": ner, "relations": related})
    return write_json(folder / "all.json", records)


def dygie(folder, documents):
    records = []
    for document in documents:
        tokens, ner = _tokens(document)
        ner = [(a + 2, b + 2, kind) for a, b, kind in ner]
        related = [[*ner[a][:2], *ner[b][:2], r] for a, b, r in document.relations]
        sentences = [["Title", "."], [own[0] for own in tokens]]
        records.append({"sentences": sentences, "ner": [[], ner], "relations": [[], related]})
    return write_json(folder / "all.json", records)


def webanno_text(document):
    (tokens, entities), text = _tokens(document), document.text
    lines = ["#FORMAT=WebAnno TSV 3.3", "#T_SP=custom.Span|value"]
    lines += [
        "#T_RL=custom.Link|value|BT_custom.Span",
        "",
        "",
        "#Text=" + text.replace("\\", "\\\\"),
    ]
    for n, token in enumerate(tokens):
        spans = [f"{k}[{e}]" for e, (a, b, k) in enumerate(entities, 1) if a <= n <= b]
        own = [(a, b, r) for a, b, r in document.relations if entities[b][0] == n]
        labels = [r.replace("_", r"\_") for *_, r in own]
        sources = [f"1-{entities[a][0] + 1}[{a + 1}_{b + 1}]" for a, b, _ in own]
        place = "-".join(str(units(text, at)) for at in token.span())
        cells = ("|".join(values) or "_" for values in (spans, labels, sources))
        lines.append("\t".join([f"1-{n + 1}", place, token[0], *cells, ""]))
    return "\n".join(lines) + "\n"


def webanno(folder, documents):
    folder.mkdir(parents=True, exist_ok=True)
    for number, document in enumerate(documents):
        (folder / f"{number}.tsv").write_text(webanno_text(document), "utf-8")
    return folder


WRITERS = (brat, label_studio, old_label_studio, doccano, prodigy, spert, crossre, dygie, webanno)
