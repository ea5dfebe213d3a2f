"""What takes up disk space, and which of it can go."""

import re
import time
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from orchestrator.sources import usable_sources
from orchestrator.states import BACKLOG
from shared.store.artifacts import NAME, ArtifactStore
from shared.store.backends import StoredFile
from shared.store.database import Database, chunks
from shared.store.tables import grid_job, job, run, tally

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
    """Delete what no unfinished grid or kept model needs. A later grid computes it again."""
    store = ArtifactStore(database)
    files = [file for found in _places(store).values() for file in found]
    with database.exclusive() as connection:
        uses = _uses(connection)
        ids = connection.scalars(
            sa.select(job.c.id).where(job.c.queue == "parse", job.c.state == "done", ~_is_live())
        ).all()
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
    # `export` needs a model's entity vectors, and the jobs that make them are slow to repeat.
    uses |= dict.fromkeys(connection.scalars(sa.select(job.c.artifact).filter_by(queue="kg")), KEPT)
    uses |= {source.artifact: REGISTERED for source in usable_sources(connection)}
    return uses | dict.fromkeys(connection.scalars(sa.select(run.c.weights)), KEPT)


def _use_of(file: StoredFile, uses: dict[str | None, str]) -> str:
    is_young = time.time() - file.modified < _STRAY_AFTER_SECONDS
    return uses.get(file.name, YOUNG if is_young else SPARE)


def _file_sizes(folder: Path) -> list[int]:
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return list({stat.st_ino: stat.st_size for stat in files}.values())  # links count once
