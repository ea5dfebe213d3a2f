"""Deleting a grid, and all that no other grid or trained parser needs."""

from contextlib import suppress

import sqlalchemy as sa

from recli.orchestrator.queue.lifecycle import cancel_grid
from recli.shared.errors import InputError, Unavailable
from recli.shared.specs.jobs import AuditJob, LinkJob, ParseJob, TaggerJob
from recli.shared.states import JobState
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.store.database import Database, chunks, clock
from recli.shared.store.records import GridRecord, JobRecord
from recli.shared.store.schema import optuna_storage
from recli.shared.store.tables import (
    cell,
    document,
    epoch,
    example,
    grid,
    grid_job,
    job,
    job_log,
    metric,
    need,
    prediction,
    run,
    source,
    tally,
)


def delete_grid(database: Database, target: GridRecord) -> int:
    """Returns how many runs went with it."""
    with database.read() as connection:
        own = sa.select(job.c.id).join(grid_job).where(grid_job.c.grid_id == target.id)
        is_held = (job.c.state == JobState.RUNNING) & (job.c.lease_until >= clock())
        if not target.cancelled and connection.scalar(own.where(is_held).limit(1)):
            raise InputError(f"{target.name} is running. Stop it with `recli cancel` first.")
    cancel_grid(database, target)
    with database.storing() as connection:
        database.lock_states(connection)
        for table in (grid_job, tally, cell):
            connection.execute(sa.delete(table).filter_by(grid_id=target.id))
        connection.execute(sa.delete(grid).filter_by(id=target.id))
        files = _delete_jobs(connection)
        runs = connection.execute(
            sa.select(run).where(~sa.exists().where(job.c.run_id == run.c.id))
        ).all()
        for part in chunks([row.id for row in runs]):
            for table in (epoch, metric, prediction):
                connection.execute(sa.delete(table).where(table.c.run_id.in_(part)))
            connection.execute(sa.delete(run).where(run.c.id.in_(part)))
        _delete_examples(connection)
    _delete_studies(database, {row.study for row in runs if row.study})
    store = ArtifactStore(database)
    files += [name for row in runs for name in (row.weights, row.logits, row.checkpoint)]
    for name in filter(None, files):
        with suppress(Unavailable):  # `recli cache prune` finds what is left
            store.delete(name)
    return len(runs)


def _delete_jobs(connection: sa.Connection) -> list[str | None]:
    """Returns their artifacts. A study's trials go only all together, with its last grid."""
    linked = sa.exists().where(grid_job.c.job_id == job.c.id)
    studies = sa.select(run.c.study).join(job).where(linked).correlate(None)
    trials = sa.select(run.c.id).where(run.c.study.in_(studies))
    is_kept = linked | job.c.run_id.in_(trials) | job.c.key.in_(sa.select(source.c.job_key))
    kept = sa.select(job.c.id).where(is_kept).cte(recursive=True)
    kept = kept.union(sa.select(need.c.needs_id).join(kept, need.c.job_id == kept.c.id))
    unused = sa.select(job.c.id, job.c.artifact).where(job.c.id.not_in(sa.select(kept.c.id)))
    rows = connection.execute(unused).all()
    parts = list(chunks([row.id for row in rows]))
    for column in (need.c.job_id, job_log.c.job_id, job.c.id):
        for part in parts:
            connection.execute(sa.delete(column.table).where(column.in_(part)))
    return [row.artifact for row in rows]


def _delete_examples(connection: sa.Connection) -> None:
    """A job that two datasets share reads the examples of the first."""
    readers = sa.select(job).where(job.c.kind.in_((ParseJob.kind, LinkJob.kind, AuditJob.kind)))
    specs = [JobRecord.of(row).spec for row in connection.execute(readers)]
    used = {own.dataset_hash for own in specs if isinstance(own, ParseJob | LinkJob | AuditJob)}
    used |= {*connection.scalars(sa.select(grid.c.dataset_hash))}
    connection.execute(sa.delete(example).where(example.c.dataset_hash.not_in(used)))
    taggers = connection.execute(sa.select(job).filter_by(kind=TaggerJob.kind))
    corpora = {JobRecord.of(row).spec_as(TaggerJob).corpus_hash for row in taggers}
    connection.execute(sa.delete(document).where(document.c.corpus_hash.not_in(corpora)))


def _delete_studies(database: Database, names: set[str]) -> None:
    if not names:
        return
    storage = optuna_storage(database)
    for name in names:
        with suppress(KeyError):  # a trial that never began has made none
            storage.delete_study(storage.get_study_id_from_name(name))
    storage.remove_session()
    storage.engine.dispose()
