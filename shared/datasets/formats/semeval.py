"""SemEval-2010 Task 8's layout: an id and a quoted sentence, its label, and perhaps a comment."""

import re
from collections.abc import Iterator
from functools import partial

from recli.shared.datasets.example import Sentence
from recli.shared.datasets.records import Entry, Record
from recli.shared.errors import InputError
from recli.shared.text import TextFile

_BEGINS_EXAMPLE = re.compile(r'\s*\d+\s+"').match
_SENTENCE_LINE = re.compile(r'(\d+)[ \t]+"(.*)"', re.DOTALL).fullmatch
_COMMENT = re.compile(r"comments?\s*:", re.IGNORECASE).match


def semeval_entries(file: TextFile) -> Iterator[Entry]:
    where, block = "", list[str]()
    for number, line in enumerate(file.lines(), 1):
        if _BEGINS_EXAMPLE(line):
            if block:
                yield where, partial(_record, *block)
            where, block = f"line {number}", [line.strip()]
        elif (line := line.strip()) and not _is_comment(line, has_label=len(block) > 1):
            block.append(line)
    yield where, partial(_record, *block)


def _is_comment(line: str, has_label: bool) -> bool:
    """A label may begin as a comment does, as Comments-On(e1,e2)."""
    return bool(_COMMENT(line)) or (has_label and line.lower().startswith("comment"))


def _record(first: str, *labels: str) -> Record:
    if not (match := _SENTENCE_LINE(first)) or len(labels) > 1:
        raise InputError("write an id and a quoted sentence on one line, and its label below.")
    return Record(Sentence.from_marked(match[2]), "".join(labels), match[1])
