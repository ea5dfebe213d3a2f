"""Tells a bad worker from a bad job, with a small job whose answer is known."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from recli.orchestrator.planning.downloads import downloads_for
from recli.orchestrator.queue.leases import Lease
from recli.shared.errors import Unavailable
from recli.shared.registry import require
from recli.shared.resources import WHOLE_WORKER, Ailment
from recli.shared.site import Site
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.store.database import Database
from recli.worker.runtime.job_process import begin, describe
from recli.worker.selftest.known_answer import check_training

_SPARE_BYTES = 1 << 20


def run(lease: Lease, site: Site, identity: str, slot: str, threads: int) -> list[Ailment]:
    """The first thing that is wrong here, if any is. It does without the database."""
    device, database = begin(slot, threads, Path(os.devnull)), Database(site)
    database.identity = identity

    def disks_and_store() -> None:
        store = ArtifactStore(database)
        store.check_mark()
        store.check()
        for folder in (Path(tempfile.gettempdir()), store.stamps, store.local.path):
            _check_space(folder)

    def models() -> None:
        require(lease.spec.plugins)
        for download in downloads_for([lease.spec], site):
            download.fetch()

    checks: dict[str, Callable[[], None]] = {
        WHOLE_WORKER: disks_and_store,
        slot: lambda: check_training(device),
        lease.cost_class: models,
    }
    for scope, check in checks.items():
        try:
            check()
        except Exception as error:  # noqa: BLE001  # whatever it is, the job is not to blame
            return [Ailment(scope, describe(error))]
    return []


def _check_space(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_SPARE_BYTES))
    except OSError as error:
        raise Unavailable(f"Cannot write to {folder}: {error.strerror}.") from None
