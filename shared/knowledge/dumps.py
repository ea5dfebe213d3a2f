"""The entity-to-entity facts of a file, as a stream, in whichever format it is."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, cast

import pyoxigraph
from pydantic_core import from_json
from xopen import xopen

from shared.datasets.text import UNREADABLE, cannot_read
from shared.errors import InputError
from shared.knowledge.delimited import Triple, read_delimited
from shared.knowledge.names import canonical_name, is_wikidata_id

_HEAD_BYTES = 1 << 16
_LONGEST_ENTITY = 1 << 26  # bytes of JSON; Wikidata's own limit is a few megabytes
_TURTLE = re.compile(rb"^\s*(@prefix|@base|(?i:prefix\s+\S*:\s*<|base\s+<))", re.MULTILINE)
_N_TRIPLES = re.compile(rb"^\s*(<[^\s>]+:[^\s>]*>|_:\S+)\s*<[^\s>]+>.*[.;,]\s*$", re.MULTILINE)
# An alias or a restatement would carry a hidden fact back in as a path.
_RESTATING = {
    "http://www.w3.org/2002/07/owl#sameAs",
    "http://www.w3.org/2004/02/skos/core#exactMatch",
    *(
        f"http://www.w3.org/1999/02/22-rdf-syntax-ns#{n}"
        for n in ("subject", "predicate", "object")
    ),
}
_ID_LETTERS = {"item": "Q", "property": "P", "lexeme": "L"}


def read_triples(
    path: Path, on_open: Callable[[io.BufferedReader], None] = lambda _: None
) -> Iterator[Triple | None]:
    """`None` for each other statement. `on_open` gets the file, whose position is the progress."""
    try:
        with path.open("rb") as file, xopen(file, "rb", threads=0) as unpacked:
            on_open(file)
            stream: io.BufferedReader = io.BufferedReader(cast(Any, unpacked), _HEAD_BYTES)
            marked = stream.peek(_HEAD_BYTES)
            head = marked.removeprefix(codecs.BOM_UTF8).replace(b"\r", b"\n")
            stream.read(len(marked) - len(head))
            if re.match(rb"\s*(\{|\[\s*[{\]])", head):
                yield from _wikidata_json(path, stream)
            elif _TURTLE.search(head) or _N_TRIPLES.search(head):
                yield from _rdf(path, stream, is_wikibase=b"wikiba.se/ontology" in head)
            else:
                yield from read_delimited(path, stream)
    except UNREADABLE as error:
        raise cannot_read(path, error) from error


def _rdf(path: Path, stream: io.BufferedReader, is_wikibase: bool) -> Iterator[Triple | None]:
    """Of Wikidata's RDF, only the truthy statements are facts. Turtle includes N-Triples."""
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
                yield None if predicate in _RESTATING else triple
    except SyntaxError as error:
        reason = re.sub(r"^Parser error[^:]*: ", "", error.msg)
        raise InputError(
            f"{path}, line {error.lineno}: {reason}. Mend the line; if it is the last, the file "
            "is cut short."
        ) from None


def _wikidata_json(path: Path, stream: io.BufferedReader) -> Iterator[Triple | None]:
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
