"""What takes up disk space, and which of it can go."""

import re
import time
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import sqlalchemy as sa

from recli.orchestrator.queue.transitions import BACKLOG
from recli.orchestrator.sources.named import usable_sources
from recli.shared.specs.jobs import KINDS, FinalJob, TaggerJob, TrialJob
from recli.shared.states import JobState, Queue
from recli.shared.store.artifacts import NAME, ArtifactStore
from recli.shared.store.backends import StoredFile
from recli.shared.store.database import Database, chunks
from recli.shared.store.records import JobRecord
from recli.shared.store.tables import grid_job, job, need, run, tally

# A file is uploaded a moment before SQL learns of it, so a young stranger may yet be wanted.
_STRAY_AFTER_SECONDS = 3600
# What a killed job leaves of a file that it, or safetensors for it, was writing.
_PARTIAL = re.compile(r"\w+\.partial|\.tmp\w+")

KEPT, LIVE, YOUNG, SPARE = "kept models", "needed by unfinished grids", "just written", "prunable"
REGISTERED = "imports and parsers"


@dataclass(frozen=True)
class Usage:
    place: str
    use: str
    files: int
    size: int


def usage(database: Database) -> list[Usage]:
    store = ArtifactStore(database)
    places = _places(store)
    with database.read() as connection:
        uses = _uses(connection)
    rows = []
    for place, files in places.items():
        for use in (KEPT, REGISTERED, LIVE, YOUNG, SPARE):
            if sizes := [file.size for file in files if _use_of(file, uses) == use]:
                rows.append(Usage(place, use, len(sizes), sum(sizes)))
    for name in ("conda", "data", "huggingface"):
        folder = database.site.cache / name
        if sizes := _file_sizes(folder):
            rows.append(Usage(str(folder), "downloads", len(sizes), sum(sizes)))
    return rows


def evict(database: Database) -> Usage:
    """Delete what no unfinished grid and no export needs. A later grid computes it again."""
    store = ArtifactStore(database)
    files = [file for found in _places(store).values() for file in found]
    with database.exclusive() as connection:
        uses = _uses(connection)
        done = connection.execute(
            sa.select(job.c.id, job.c.kind, job.c.artifact).where(
                job.c.state == JobState.DONE, ~_is_live(), ~job.c.kind.in_(_kinds(Queue.TRAIN))
            )
        ).all()
        cheap = _kinds(Queue.PARSE)
        ids = [j.id for j in done if j.kind in cheap or (j.artifact and uses[j.artifact] == SPARE)]
        for part in chunks(ids):
            connection.execute(
                sa.update(job).where(job.c.id.in_(part)).values(artifact=None, evicted=True)
            )
    spare = [file for file in files if _use_of(file, uses) == SPARE]
    for name in {file.name for file in spare}:
        store.delete(name)
    return Usage(str(store.backend), SPARE, len(spare), sum(file.size for file in spare))


def _places(store: ArtifactStore) -> dict[str, list[StoredFile]]:
    """The store and this machine's copies, without any file that recli did not write."""
    return {
        str(place): [
            f for f in place.files() if NAME.fullmatch(f.name) or _PARTIAL.fullmatch(f.name)
        ]
        for place in dict.fromkeys([store.backend, store.local])
    }


def _is_live() -> sa.ColumnElement[bool]:
    unfinished = BACKLOG.with_only_columns(tally.c.grid_id)
    return job.c.id.in_(sa.select(grid_job.c.job_id).where(grid_job.c.grid_id.in_(unfinished)))


def _kinds(queue: Queue) -> list[str]:
    return [kind for kind, spec in KINDS.items() if spec.queue == queue]


def _uploads(connection: sa.Connection, jobs: sa.ColumnElement[bool]) -> list[str | None]:
    inputs = sa.select(job).where(jobs, ~job.c.kind.in_((TrialJob.kind, FinalJob.kind)))
    return [name for row in connection.execute(inputs) for name in JobRecord.of(row).spec.uploads]


def _uses(connection: sa.Connection) -> dict[str | None, str]:
    uses: dict[str | None, str] = {}
    files = [job.c.artifact, run.c.checkpoint, job.c.report["checkpoint"].as_string()]
    named = sa.select(*files).select_from(job.outerjoin(run))
    for use, jobs in ((SPARE, sa.true()), (LIVE, _is_live())):
        names = chain(*connection.execute(named.where(jobs)), _uploads(connection, jobs))
        uses |= dict.fromkeys(names, use)
    uses |= dict.fromkeys(_needed_for_export(connection), KEPT)
    uses |= {source.artifact: REGISTERED for source in usable_sources(connection)}
    return uses | dict.fromkeys(
        chain(*connection.execute(sa.select(*run.c["weights", "logits"]))), KEPT
    )


def _needed_for_export(connection: sa.Connection) -> list[str | None]:
    """Of the jobs that led to a final run: what an export copies, and what cannot be made again."""
    finals = (
        sa.select(job.c.id).filter_by(kind=FinalJob.kind, state=JobState.DONE).cte(recursive=True)
    )
    lineage = finals.union(sa.select(need.c.needs_id).join(finals, need.c.job_id == finals.c.id))
    led_to_final = job.c.id.in_(sa.select(lineage.c.id))
    is_copied = (led_to_final & job.c.kind.in_(_kinds(Queue.KG))) | (job.c.kind == TaggerJob.kind)
    made = sa.select(job.c.artifact).where(is_copied)
    return [*connection.scalars(made), *_uploads(connection, led_to_final)]


def _use_of(file: StoredFile, uses: dict[str | None, str]) -> str:
    is_young = time.time() - file.modified < _STRAY_AFTER_SECONDS
    return uses.get(file.name, YOUNG if is_young else SPARE)


def _file_sizes(folder: Path) -> list[int]:
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return list({stat.st_ino: stat.st_size for stat in files}.values())  # links count once
