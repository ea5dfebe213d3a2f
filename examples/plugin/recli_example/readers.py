from collections.abc import Iterator
from functools import partial

from recli.plugins import Entry, InputError, Record, Sentence, TextFile


def fasttext(file: TextFile) -> Iterator[Entry]:
    """Lines such as: __label__born_in <e1>Ada</e1> was born in <e2>London</e2>."""
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            yield f"line {number}", partial(_record, line)


def _record(line: str) -> Record:
    label, _, marked = line.strip().partition(" ")
    if not label.startswith("__label__"):
        raise InputError("it has no label. Begin the line with __label__NAME.")
    return Record(Sentence.from_marked(marked), label.removeprefix("__label__"))
