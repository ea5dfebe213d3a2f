"""Each fact once, with how often it was found and its surest triple."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from recli.shared.datasets.labels import tidy_label
from recli.worker.extraction.parts import Triple

_ADD = """
    INSERT INTO fact VALUES (?, 1, ?, ?) ON CONFLICT (key) DO UPDATE SET
        count = count + 1, confidence = max(confidence, excluded.confidence),
        triple = CASE WHEN excluded.confidence > confidence THEN excluded.triple ELSE triple END
"""


def merged(triples: Iterable[Triple]) -> Iterator[Triple]:
    """The commonest first. An entity is known by its id, or else by its name: Co is not CO."""
    with closing(sqlite3.connect("")) as facts:  # a temporary file, so that memory stays constant
        facts.execute("CREATE TABLE fact (key TEXT UNIQUE, count, confidence, triple)")
        for own in triples:
            ends = [
                own.get(f"{role}_id") or [tidy_label(own[role])] for role in ("subject", "object")
            ]
            key = json.dumps([*ends, own["predicted"]])
            facts.execute(_ADD, (key, own["confidence"], json.dumps(own)))
        for count, triple in facts.execute("SELECT count, triple FROM fact ORDER BY 1 DESC, rowid"):
            yield json.loads(triple) | {"count": count}
