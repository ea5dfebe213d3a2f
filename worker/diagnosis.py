"""The checks of `recli doctor`. They download nothing."""

import platform
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

from orchestrator import prerequisites
from orchestrator.broker import Broker
from orchestrator.workers import live_workers
from shared.downloads.encoders import BERT
from shared.downloads.parsers import ENGLISH
from shared.errors import InputError, RecliError
from shared.settings import Settings, make_folder
from shared.store.artifacts import ArtifactStore
from shared.store.schema import REVISION, open_database
from shared.versions import CODE
from worker.slots import plan_slots

_PROBE = "import worker.preload as p; print(p.torch.__version__, p.count_gpus())"


def diagnose(settings: Settings) -> Iterator[tuple[str, bool, str]]:
    """Each check's subject, whether it passed, and what it found."""
    database = cache(lambda: open_database(settings))

    def folder() -> str:
        free = shutil.disk_usage(make_folder(settings.cache, "RECLI_CACHE")).free
        return f"{settings.cache}, {free / 1e9:,.1f} GB free"

    def artifacts() -> str:
        store = ArtifactStore(database())
        store.check()
        return f"{store.backend} can be written"

    def broker() -> str:
        if not settings.broker_url:
            return f"private; {_state(prerequisites.redis_download(settings))}"
        remote = Broker(settings.broker_url, database())
        remote.ping()
        with database().read() as connection:
            return f"{remote}, with {len(live_workers(connection))} worker(s)"

    checks: dict[str, Callable[[], str]] = {
        "recli": lambda: f"{CODE} on Python {platform.python_version()}",
        "cache": folder,
        "database": lambda: f"{database()}, schema {REVISION}",
        "artifacts": artifacts,
        "broker": broker,
        "spaCy": lambda: _state(prerequisites.spacy_download(ENGLISH, settings)),
        "BERT": lambda: _state(prerequisites.encoder_download(BERT, settings)),
        "GloVe": lambda: _glove(settings),
        "WordNet": lambda: _state(prerequisites.wordnet_download(settings)),
        "compute": _compute,
    }
    problems = set()
    for subject, check in checks.items():
        try:
            yield subject, True, check()
        except RecliError as error:
            yield subject, False, "not checked: see above" if str(error) in problems else str(error)
            problems.add(str(error))


def _state(download: prerequisites.Download) -> str:
    return f"{download.name} {'is here' if download.is_cached else 'is downloaded on first use'}"


def _glove(settings: Settings) -> str:
    if settings.glove_path is None:
        return _state(prerequisites.glove_download(settings))
    if not settings.glove_path.is_file():
        raise InputError(f"RECLI_GLOVE_PATH is {settings.glove_path}, which is not a file.")
    return str(settings.glove_path)


def _compute() -> str:
    probe = subprocess.run([sys.executable, "-P", "-c", _PROBE], capture_output=True, text=True)
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2] or f"status {probe.returncode}"
        raise RecliError(f"The libraries do not load ({cause}). Install recli again.")
    version, gpus = probe.stdout.split()[-2:]
    slots = plan_slots(int(gpus), None, None, None)
    devices = ", ".join(f"{n} slot(s) on {device}" for device, n in Counter(slots.devices).items())
    return f"torch {version}; {devices}, {slots.threads} thread(s) each"
