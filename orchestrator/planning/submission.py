"""Submitting a plan."""

from recli.orchestrator.planning.downloads import (
    Download,
    downloads_for,
    redis_download,
    upload_for,
)
from recli.orchestrator.planning.storing import save_grid
from recli.orchestrator.planning.work import Work
from recli.shared.site import Site
from recli.shared.specs.jobs import JobSpec
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord


def local_downloads(pending: list[JobSpec], site: Site) -> list[Download]:
    if site.broker_url or not pending:
        return []
    return [*downloads_for(pending, site), redis_download(site)]


def submit(database: Database, plan: Work, pending: list[JobSpec]) -> GridRecord:
    """Everything that can be checked or fetched is, before the first job is stored."""
    site = database.site
    store = ArtifactStore(database)
    if pending:
        if site.broker_url:
            from recli.orchestrator.queue.broker import Broker

            Broker(site.broker_url, database).ping()
        store.mark()
        for download in local_downloads(pending, site):
            download.fetch()
    upload_for(plan.input_jobs, site, store)  # an export needs them too
    return save_grid(database, plan)
