"""The entities of a grid's dataset that its knowledge graphs have nothing on."""

from collections import Counter
from typing import NamedTuple

import sqlalchemy as sa

from recli.shared.knowledge.lookup import MISSING
from recli.shared.specs.jobs import AuditJob
from recli.shared.states import JobState
from recli.shared.store.database import Database
from recli.shared.store.examples import load_labels
from recli.shared.store.records import GridRecord, JobRecord
from recli.shared.store.tables import cell, job
from recli.worker.inference.recovery import Recovery
from recli.worker.pipeline.graphs.entity_nodes import FALLBACK


class Missing(NamedTuple):
    source: str
    entity: str  # its id; empty for WordNet, and where the data gives none
    mention: str
    examples: int
    reason: str


def missing_entities(database: Database, grid: GridRecord) -> list[Missing]:
    """The commonest first."""
    audits = sa.select(cell.c.audit_job).filter_by(grid_id=grid.id)
    with database.read() as connection:
        done = sa.select(job).where(job.c.key.in_(audits), job.c.state == JobState.DONE)
        specs = [JobRecord.of(row).spec_as(AuditJob) for row in connection.execute(done)]
    links, rows = {s.source: s.links for s in specs}, load_labels(database, grid.dataset_hash)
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
