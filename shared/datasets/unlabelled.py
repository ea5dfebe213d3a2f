"""Examples to predict, however they are given."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.example import Example, Sentence
from recli.shared.datasets.files import read_examples, usable
from recli.shared.datasets.markers import markers_in, markers_of
from recli.shared.datasets.memory import scan_rows
from recli.shared.datasets.records import Reading
from recli.shared.errors import InputError
from recli.shared.knowledge.names import canonical_name
from recli.shared.text import storable


def examples_to_predict(
    given: object, reading: Reading, ids: Sequence[str], types: Sequence[str]
) -> Corpus:
    """A path, `-`, rows in memory, or one marked sentence with its entities' `ids` and `types`."""
    reading = replace(reading, needs_labels=False)
    if isinstance(given, str) and given != "-" and not os.path.exists(os.path.expanduser(given)):
        return _one_sentence(given, reading, _two("ids", ids), _two("types", types))
    if ids or types:
        raise InputError("--ids and --types are for one marked sentence. A file has columns.")
    if isinstance(given, str | os.PathLike):
        return read_examples(Path(given).expanduser(), reading)
    return usable(scan_rows(given, reading), reading)


def _one_sentence(
    text: str, reading: Reading, ids: tuple[str, str], types: tuple[str, str]
) -> Corpus:
    if not markers_in(text, reading.markers):
        raise InputError(
            f"{text[:200]!r} is neither a file nor a marked sentence. Check the path, or mark the "
            'entities, as in "<e1>Ada</e1> was born in <e2>London</e2>."'
        )
    marked = Sentence.from_marked(storable(text), markers_of(text, reading.markers))
    entities, corpus = (canonical_name(ids[0]), canonical_name(ids[1])), Corpus()
    corpus.add(Example("1", replace(marked, types=types), "", "", entities))
    return corpus


def _two(flag: str, given: Sequence[str]) -> tuple[str, str]:
    values = (given.split(",") if isinstance(given, str) else given) if given else ("", "")
    if len(values) != 2:
        raise InputError(f"--{flag} takes the subject's and the object's, with a comma between.")
    return str(values[0]).strip(), str(values[1]).strip()
