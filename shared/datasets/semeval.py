"""SemEval-2010 Task 8's layout: an id and a quoted sentence, its label, and perhaps a comment."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from shared.datasets.example import Sentence
from shared.datasets.records import Entry, Record
from shared.datasets.text import lines_of
from shared.errors import InputError

_SENTENCE_LINE = r'[ \t]*(\d+)[ \t]+"(.*)"[ \t]*'


def semeval_entries(path: Path, text: str) -> Iterator[Entry]:
    blocks: list[tuple[int, list[str]]] = []
    for number, line in enumerate(lines_of(text), 1):
        if re.match(r'\s*\d+\s+"', line):
            blocks.append((number, [line]))
        elif line.strip() and not line.lstrip().lower().startswith("comment"):
            blocks[-1][1].append(line.strip())
    return ((f"line {number}", partial(_record, *lines)) for number, lines in blocks)


def _record(first: str, *labels: str) -> Record:
    if not (match := re.fullmatch(_SENTENCE_LINE, first)) or len(labels) > 1:
        raise InputError("expected an id and a quoted sentence on one line, and its label below.")
    return Record(Sentence.from_marked(match[2]), "".join(labels), match[1])
