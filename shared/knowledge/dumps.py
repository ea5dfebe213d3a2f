"""The entity-to-entity facts of a file, as a stream, in whichever format it is."""

import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json
from xopen import xopen

from recli.shared.errors import InputError, need_extra
from recli.shared.knowledge.delimited import (
    LONGEST_LINE,
    USUAL_FACTS,
    FactsReading,
    Triple,
    read_delimited,
)
from recli.shared.knowledge.names import canonical_name, is_wikidata_id, restates
from recli.shared.text import UNREADABLE, cannot_read, decoded_lines, storable

_HEAD_LINES = 500
_LONGEST_ENTITY = 1 << 26  # bytes of JSON; Wikidata's own limit is a few megabytes
_TURTLE = re.compile(r"(?i)^\s*@?(prefix\s+\S*:\s*<|base\s+<)", re.MULTILINE)
_N_TRIPLES = re.compile(r"^\s*(<[^\s>]+:[^\s>]*>|_:\S+)\s*<[^\s>]+>.*[.;,]\s*(#.*)?$", re.MULTILINE)
_ID_LETTERS = {"item": "Q", "property": "P", "lexeme": "L"}


def read_triples(
    path: Path,
    reading: FactsReading = USUAL_FACTS,
    on_open: Callable[[io.BufferedReader], None] = lambda _: None,
) -> Iterator[Triple | None]:
    """`None` for each other statement. `on_open` gets the file, whose position is the progress."""
    try:
        with path.open("rb") as file, xopen(file, "rb", threads=0) as unpacked:
            on_open(file)
            lines = decoded_lines(path, unpacked, reading.encoding, LONGEST_LINE)
            for triple in _statements(storable(path), lines, reading):
                yield None if triple and restates(triple[1]) else triple
    except UNREADABLE as error:
        raise cannot_read(path, error) from error


def _statements(name: str, lines: Iterator[str], reading: FactsReading) -> Iterator[Triple | None]:
    top = list(itertools.islice(lines, _HEAD_LINES))
    head, lines = "\n".join(line[:2000].strip() for line in top), itertools.chain(top, lines)
    if re.match(r'\s*(\{\s*"|\[\s*(\{\s*"|\]|$))', head):
        return _wikidata_json(name, io.BufferedReader(_Utf8(lines)))
    if _TURTLE.search(head) or _N_TRIPLES.search(head):
        return _rdf(name, io.BufferedReader(_Utf8(lines)), "wikiba.se/ontology" in head)
    return read_delimited(name, lines, reading.order)


class _Utf8(io.RawIOBase):
    """Decoded text, for the parsers that take only UTF-8."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines, self._left = lines, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._left:
            self._left = memoryview("".join(itertools.islice(self._lines, 100)).encode())
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size


def _rdf(path: str, stream: io.BufferedReader, is_wikibase: bool) -> Iterator[Triple | None]:
    """Of Wikidata's RDF, only the truthy statements are facts. Turtle includes N-Triples."""
    need_extra("rdf", f"{path} is RDF, which", "pyoxigraph")
    import pyoxigraph

    node = pyoxigraph.NamedNode
    try:
        # Lenient only about the spelling of IRIs, which real dumps get wrong.
        for statement in pyoxigraph.parse(
            stream, pyoxigraph.RdfFormat.TURTLE, base_iri="file:///", lenient=True
        ):
            if not (
                isinstance(tail := statement.object, node)
                and isinstance(head := statement.subject, node)
            ):
                yield None
                continue
            predicate = statement.predicate.value
            triple = (
                canonical_name(head.value),
                canonical_name(predicate),
                canonical_name(tail.value),
            )
            if is_wikibase or "wikidata.org/" in predicate:
                yield triple if all(map(is_wikidata_id, triple)) else None
            else:
                yield triple
    except SyntaxError as error:
        reason = re.sub(r"^Parser error[^:]*: ", "", error.msg)
        raise InputError(
            f"{path}, line {error.lineno}: {reason}. Mend the line; if it is the last, the file "
            "is cut short."
        ) from None


def _wikidata_json(path: str, stream: io.BufferedReader) -> Iterator[Triple | None]:
    """A dump is one list, with an entity on each line."""
    is_open = False
    for number, line in enumerate(iter(lambda: stream.readline(_LONGEST_ENTITY), b""), 1):
        line = line.strip().removesuffix(b",")
        if line in (b"[", b"]"):
            is_open = line == b"["
        elif line:
            try:
                for entity in _entities(from_json(line)):
                    yield from _truthy(entity)
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{path}, line {number} is not a Wikidata entity in JSON ({error!r}). A dump "
                    "has a whole one on each line; if this is the last, the file is cut short."
                ) from None
    if is_open:
        raise InputError(f"{path} stops at line {number}, before its closing ]. Download it again.")


def _entities(record: Any) -> Iterable[dict[str, Any]]:
    """A line has one entity, or a small file's whole list, or an answer of Wikidata's API."""
    if isinstance(record, list):
        return record
    return record["entities"].values() if "entities" in record else [record]


def _truthy(entity: dict[str, Any]) -> Iterator[Triple | None]:
    """As in the RDF dumps: a property's preferred statements, or else its normal ones."""
    head = canonical_name(entity["id"])
    for property, statements in (entity.get("claims") or {}).items():
        best = "preferred" if any(s["rank"] == "preferred" for s in statements) else "normal"
        for statement in statements:
            value = statement["mainsnak"].get("datavalue", {}).get("value")
            letter = isinstance(value, dict) and _ID_LETTERS.get(value.get("entity-type", ""))
            if letter and statement["rank"] == best:
                yield head, property, value.get("id") or f"{letter}{value['numeric-id']}"
            else:
                yield None
