"""The entities of a grid's dataset that its knowledge graphs have nothing on."""

from collections import Counter
from typing import NamedTuple

import sqlalchemy as sa

from orchestrator.lookup import Grid
from shared.knowledge.lookup import MISSING
from shared.store.database import Database
from shared.store.examples import load_labels
from shared.store.tables import cell, job
from worker.graphs.knowledge import FALLBACK
from worker.recovery import Recovery


class Missing(NamedTuple):
    source: str
    entity: str  # its id; empty for WordNet, and where the data gives none
    mention: str
    examples: int
    reason: str


def missing_entities(database: Database, grid: Grid) -> list[Missing]:
    """The commonest first."""
    audits = sa.select(cell.c.audit_job).filter_by(grid_id=grid.id)
    with database.read() as connection:
        done = sa.select(job.c.payload).where(job.c.key.in_(audits), job.c.state == "done")
        links = {payload["source"]: payload["links"] for payload in connection.scalars(done)}
        rows = load_labels(connection, grid.dataset_hash)
    counts: Counter[tuple[str, str, str, str]] = Counter()
    mentions: dict[tuple[str, str, str, str], str] = {}
    for source, key in links.items():
        arrays = Recovery(database).output(key).arrays
        for row, first, pair in zip(rows, arrays["offsets"], arrays["pairs"], strict=False):
            for place, role in enumerate(("subject", "object")):
                if arrays["rows"][first + place] != FALLBACK:
                    continue
                mention, by_words = getattr(row, role), source.startswith("WordNet")
                entity = "" if by_words else getattr(row, f"{role}_id") or ""
                reason = "not in the graph" if entity or by_words else "has no id"
                reason = reason if pair[place] == MISSING else "has only hidden edges"
                counts[own := (source, entity, "" if entity else mention, reason)] += 1
                mentions.setdefault(own, mention)
    return [Missing(*own[:2], mentions[own], count, own[3]) for own, count in counts.most_common()]
