"""The checks of `recli doctor`. They download nothing."""

import platform
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

from recli.orchestrator.planning import downloads
from recli.orchestrator.queue.broker import Broker
from recli.orchestrator.queue.workers import live_workers
from recli.shared.downloads.encoders import BERT
from recli.shared.downloads.parsers import ENGLISH
from recli.shared.errors import InputError, RecliError
from recli.shared.registry import installed
from recli.shared.resources import CPU, gigabytes
from recli.shared.site import Site, make_folder
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.store.schema import REVISION, open_database
from recli.shared.versions import CODE
from recli.worker.hardware.cards import Card, probe
from recli.worker.runtime.forking import ENCODER_MODULES, PYG_MODULES, warm_modules
from recli.worker.runtime.slots import plan_slots

_LOAD = f"""
from recli.worker.hardware.cards import visible_ids
import torch
ids = visible_ids()
import {", ".join(warm_modules(ENCODER_MODULES + PYG_MODULES))}
print(torch.__version__, *ids)
"""


def diagnose(site: Site) -> Iterator[tuple[str, bool, str]]:
    """Each check's subject, whether it passed, and what it found."""
    database = cache(lambda: open_database(site))
    cards: list[Card] = []

    def compute() -> str:
        version, *ids = _load_libraries()
        cards.extend(probe(ids))
        slots = plan_slots(cards)
        devices = ", ".join(f"{n} slot(s) on {own}" for own, n in Counter(slots.devices).items())
        memory = gigabytes(slots.capacity[CPU])
        return f"torch {version}; {devices}, {slots.threads} thread(s) each; {memory} for jobs"

    def folder() -> str:
        free = shutil.disk_usage(make_folder(site.cache, "RECLI_CACHE")).free
        return f"{site.cache}, {free / 1e9:,.1f} GB free"

    def artifacts() -> str:
        store = ArtifactStore(database())
        store.check()
        return f"{store.backend} can be written"

    def broker() -> str:
        if not site.broker_url:
            return f"private; {_state(downloads.redis_download(site))}"
        remote = Broker(site.broker_url, database())
        remote.ping()
        with database().read() as connection:
            return f"{remote}, with {len(live_workers(connection))} worker(s)"

    checks: dict[str, Callable[[], str]] = {
        "recli": lambda: f"{CODE} on Python {platform.python_version()}",
        "plug-ins": lambda: ", ".join(installed()) or "none",
        "cache": folder,
        "database": lambda: f"{database()}, schema {REVISION}",
        "artifacts": artifacts,
        "broker": broker,
        "spaCy": lambda: _state(downloads.spacy_download(ENGLISH, site)),
        "BERT": lambda: _state(downloads.encoder_download(BERT, site)),
        "GloVe": lambda: _glove(site),
        "WordNet": lambda: _state(downloads.wordnet_download(site)),
        "gensim": lambda: _state(downloads.gensim_download(site)),
        "compute": compute,
    }
    problems = set()
    for subject, check in checks.items():
        try:
            yield subject, True, check()
        except RecliError as error:
            yield subject, False, "not checked: see above" if str(error) in problems else str(error)
            problems.add(str(error))
    for card in cards:
        works = f"{card.name}, {gigabytes(card.megabytes)} free"
        yield f"GPU {card.number}", not card.problem, card.problem or works


def _state(download: downloads.Download) -> str:
    return f"{download.name} {'is here' if download.is_cached else 'is downloaded on first use'}"


def _glove(site: Site) -> str:
    if site.glove_path is None:
        return _state(downloads.glove_download(site))
    if not site.glove_path.is_file():
        raise InputError(f"RECLI_GLOVE_PATH is {site.glove_path}, which is not a file.")
    return str(site.glove_path)


def _load_libraries() -> list[str]:
    """The version of torch, and the GPUs' ids."""
    done = subprocess.run([sys.executable, "-P", "-c", _LOAD], capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise RecliError(f"The libraries do not load ({cause}). Install recli again.")
    return done.stdout.splitlines()[-1].split()
