"""What takes up disk space, and which of it can go."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from orchestrator.sources import usable_sources
from orchestrator.states import BACKLOG
from shared.store.artifacts import NAME, ArtifactStore
from shared.store.backends import StoredFile
from shared.store.database import Database, chunks
from shared.store.tables import grid_job, job, need, run, tally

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
        folder = database.settings.cache / name
        if sizes := _file_sizes(folder):
            rows.append(Usage(str(folder), "downloads", len(sizes), sum(sizes)))
    return rows


def prune(database: Database) -> Usage:
    """Delete what no unfinished grid and no export needs. A later grid computes it again."""
    store = ArtifactStore(database)
    files = [file for found in _places(store).values() for file in found]
    with database.exclusive() as connection:
        uses = _uses(connection)
        done = connection.execute(
            sa.select(job.c.id, job.c.queue, job.c.artifact).where(
                job.c.state == "done", ~_is_live(), job.c.queue.in_(("parse", "kg"))
            )
        ).all()
        ids = [
            j.id for j in done if j.queue == "parse" or (j.artifact and uses[j.artifact] == SPARE)
        ]
        for part in chunks(ids):
            connection.execute(
                sa.update(job).where(job.c.id.in_(part)).values(artifact=None, pruned=True)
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


def _uses(connection: sa.Connection) -> dict[str | None, str]:
    uses: dict[str | None, str] = {}
    files = [job.c.artifact, job.c.payload["upload"].as_string(), run.c.checkpoint]
    files.append(job.c.report["checkpoint"].as_string())
    named = sa.select(*files).select_from(job.outerjoin(run))
    for use, jobs in ((SPARE, named), (LIVE, named.where(_is_live()))):
        uses |= {name: use for row in connection.execute(jobs) for name in row}
    uses |= dict.fromkeys(_needed_for_export(connection), KEPT)
    uses |= {source.artifact: REGISTERED for source in usable_sources(connection)}
    return uses | dict.fromkeys(connection.scalars(sa.select(run.c.weights)), KEPT)


def _needed_for_export(connection: sa.Connection) -> Iterator[str]:
    """Of the jobs that led to a final run: what an export copies, and what cannot be made again."""
    finals = sa.select(job.c.id).filter_by(kind="final", state="done").cte(recursive=True)
    lineage = finals.union(sa.select(need.c.needs_id).join(finals, need.c.job_id == finals.c.id))
    made = sa.case((job.c.queue == "kg", job.c.artifact))
    rows = sa.select(made, job.c.payload["upload"].as_string()).join(
        lineage, lineage.c.id == job.c.id
    )
    return (name for row in connection.execute(rows) for name in row if name)


def _use_of(file: StoredFile, uses: dict[str | None, str]) -> str:
    is_young = time.time() - file.modified < _STRAY_AFTER_SECONDS
    return uses.get(file.name, YOUNG if is_young else SPARE)


def _file_sizes(folder: Path) -> list[int]:
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return list({stat.st_ino: stat.st_size for stat in files}.values())  # links count once
