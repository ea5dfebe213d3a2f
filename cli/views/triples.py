"""Triples as JSON lines, CSV, N-Triples or Label Studio's tasks, written as they come."""

import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import quote

from recli.cli.views.formats import print_rows
from recli.cli.views.progress import PLAIN_LINE_SECONDS, duration
from recli.shared.datasets.labels import tidy_label
from recli.shared.datasets.writing import as_json_line
from recli.shared.errors import InputError
from recli.shared.knowledge.names import is_wikidata_id
from recli.worker.extraction.merging import merged
from recli.worker.extraction.parts import Found, Triple, by_document, span_of

BASE_IRI = "urn:recli:"
_IRI = re.compile(r'[A-Za-z][A-Za-z0-9+.-]*:(?:[^\x00-\x20\x7f-\x9f<>"{}|^`\\%]|%[0-9A-Fa-f]{2})*')
_WHOLE_IRI = re.compile(r"(?i)https?://|urn:").match  # another id with a colon is no IRI: MESH:D1


def checked_base(given: str | None) -> str:
    if not _IRI.fullmatch(base := given or BASE_IRI):
        raise InputError(f"--base-iri cannot be {base!r}. Give one such as https://example.org/.")
    return base if base.endswith(("/", "#", ":")) else f"{base}/"


def print_triples(
    parts: Iterable[Found], columns: Sequence[str], form: str, merges: bool, base: str
) -> None:
    if form == "label-studio":
        _print_tasks(by_document(parts))
        return
    triples: Iterable[Triple] = (triple for part in parts for triple in part.triples)
    if merges or form == "ntriples":
        triples, columns = merged(triples), [*columns, "count"]
    if form == "csv":
        print_rows(columns, ([*triple.values()] for triple in triples), form)
        return
    for triple in triples:
        sys.stdout.write(
            (as_json_line(triple) if form == "jsonl" else _statement(triple, base)) + "\n"
        )


def _statement(triple: Triple, base: str) -> str:
    def entity(role: str) -> str:
        if not (own := triple.get(f"{role}_id")):
            return f"{base}entity/{_escaped(tidy_label(triple[role]))}"
        if is_wikidata_id(own):
            return f"http://www.wikidata.org/entity/{own}"
        return own if _WHOLE_IRI(own) and _IRI.fullmatch(own) else f"{base}id/{_escaped(own)}"

    label = triple["predicted"]
    relation = f"{base}relation/{_escaped(label)}"
    if is_wikidata_id(label, "P"):
        relation = f"http://www.wikidata.org/prop/direct/{label}"
    return f"<{entity('subject')}> <{relation}> <{entity('object')}> ."


def _escaped(name: str) -> str:
    """A part of a path that is only dots would be resolved away."""
    return quote(name, safe="") if name.strip(".") else "%2E" * len(name)


def _print_tasks(documents: Iterable[Found]) -> None:
    before = "[\n"
    for own in documents:
        prediction: dict[str, Any] = {"model_version": "recli", "result": list(_results(own))}
        if own.triples:  # Label Studio can show the most doubtful tasks first
            prediction["score"] = min(triple["confidence"] for triple in own.triples)
        task = {"data": {"text": own.text, "document": own.document}, "predictions": [prediction]}
        sys.stdout.write(before + as_json_line(task))
        before = ",\n"
    sys.stdout.write("[]\n" if before == "[\n" else "\n]\n")


def _results(found: Found) -> Iterator[dict[str, Any]]:
    for start, end, kind, _ in found.entities:
        value = {"start": start, "end": end, "text": found.text[start:end], "labels": [kind]}
        where = {"from_name": "label", "to_name": "text"}
        yield {"id": f"e{start}-{end}", "type": "labels", **where, "value": value}
    for triple in found.triples:
        source, target = ("e{}-{}".format(*span_of(triple, role)) for role in ("subject", "object"))
        ends = {"from_id": source, "to_id": target, "direction": "right"}
        yield {"type": "relation", **ends, "labels": [triple["predicted"]]}


def extraction_progress(say: Callable[[str], None], total: int) -> Callable[[Counter[str]], None]:
    """Writes a line now and then. `total` counts characters."""
    started = written_at = time.monotonic()

    def write(counts: Counter[str]) -> None:
        nonlocal written_at
        done, now = counts["characters"], time.monotonic()
        if (new := done - counts["resumed"]) > 0 and now - written_at >= PLAIN_LINE_SECONDS:
            written_at, left = now, duration((now - started) * (total - done) / new)
            found = f"{counts['triples']:,} triples in {counts['documents']:,} documents"
            say(f"Read {done / total:.0%}: {found}, about {left} left")

    return write
