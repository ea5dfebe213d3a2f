"""The downloads and uploads that jobs need before they can run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from orchestrator.preparation import PlannedJob
from shared.datasets.dataset import load_dataset
from shared.downloads import conda
from shared.downloads.encoders import Encoder, fetch_encoder, has_encoder, resolve_encoder
from shared.downloads.files import GLOVE
from shared.settings import Settings
from shared.store.artifacts import ArtifactStore


@dataclass(frozen=True)
class Download:
    name: str
    is_cached: bool
    fetch: Callable[[], object]


def spacy_download(settings: Settings) -> Download:
    fetch = partial(conda.spacy_model, settings)
    return Download(conda.SPACY_MODEL, conda.has_spacy_model(settings), fetch)


def glove_download(settings: Settings) -> Download:
    is_cached = any(path.is_file() for path in GLOVE.places(settings))
    return Download(GLOVE.name, is_cached, partial(GLOVE.fetch, settings))


def encoder_download(encoder: Encoder, settings: Settings) -> Download:
    fetch = partial(fetch_encoder, encoder, settings)
    return Download(encoder.source, has_encoder(encoder, settings), fetch)


def redis_download(settings: Settings) -> Download:
    fetch = partial(conda.redis_server, settings)
    return Download("Redis", conda.has_redis_server(settings), fetch)


def downloads_for(jobs: Iterable[PlannedJob], settings: Settings) -> list[Download]:
    """Workers fetch these on first use. A submitter that runs its own worker does so earlier."""
    jobs = list(jobs)
    encoders = {Encoder(**job.payload["encoder"]): None for job in jobs if "encoder" in job.payload}
    needed = [glove_download(settings)] if any("glove" in job.payload for job in jobs) else []
    if any(job.kind == "parse" for job in jobs):
        needed.append(spacy_download(settings))
    return needed + [encoder_download(encoder, settings) for encoder in encoders]


def fetch_ahead(datasets: Iterable[str], features: list[str], settings: Settings) -> list[str]:
    """Download all that grids on these datasets and features need, and return its names."""
    names = [load_dataset(source, 0, settings).name for source in datasets]
    downloads = [spacy_download(settings)] + (
        [] if settings.broker_url else [redis_download(settings)]
    )
    for name in features:
        if name.lower() != "glove":
            downloads.append(encoder_download(resolve_encoder(name, settings), settings))
        elif settings.glove_path is None:
            downloads.append(glove_download(settings))
    for download in downloads:
        download.fetch()
    return names + [download.name for download in downloads]


def upload_for(jobs: Iterable[PlannedJob], settings: Settings, store: ArtifactStore) -> None:
    """Workers do not see the submitter's disk, so a file of word vectors goes into the store."""
    names = {job.payload["upload"] for job in jobs if "upload" in job.payload}
    if names and settings.glove_path:
        sizes = {file.name: file.size for file in store.backend.files()}
        for name in names:
            if sizes.get(name) != settings.glove_path.stat().st_size:
                store.backend.upload(settings.glove_path, name)
