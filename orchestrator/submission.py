"""Submitting a plan."""

from orchestrator.grids import same_grid, save_grid, stored_jobs
from orchestrator.lookup import Grid
from orchestrator.planned import PlannedJob, Work
from orchestrator.prerequisites import Download, downloads_for, redis_download, upload_for
from shared.settings import Settings
from shared.store.artifacts import ArtifactStore
from shared.store.database import Database


def pending_jobs(database: Database, plan: Work) -> list[PlannedJob]:
    with database.read() as connection:
        same_grid(connection, plan)
        stored = stored_jobs(connection, [job.key for job in plan.jobs])
    done = {key for key, row in stored.items() if row.state == "done"}
    if len(done) < len(plan.jobs):
        done -= {key for key, row in stored.items() if row.pruned}
    return [job for job in plan.jobs if job.key not in done]


def local_downloads(pending: list[PlannedJob], settings: Settings) -> list[Download]:
    if settings.broker_url or not pending:
        return []
    return [*downloads_for(pending, settings), redis_download(settings)]


def submit(database: Database, plan: Work, pending: list[PlannedJob]) -> Grid:
    """Everything that can be checked or fetched is, before the first job is stored."""
    settings = database.settings
    store = ArtifactStore(database)
    if pending:
        if settings.broker_url:
            from orchestrator.broker import Broker

            Broker(settings.broker_url, database).ping()
        store.check()
        for download in local_downloads(pending, settings):
            download.fetch()
    upload_for(plan.preparation, settings, store)  # an export needs them too
    return save_grid(database, plan)
