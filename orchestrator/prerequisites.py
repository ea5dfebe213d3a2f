"""The downloads and uploads that jobs need before they can run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator.planned import PlannedJob
from shared.downloads import allennlp, conda
from shared.downloads.encoders import BERT, Encoder, fetch_encoder, has_encoder, resolve_encoder
from shared.downloads.files import GLOVE, RemoteFile
from shared.downloads.parsers import ENGLISH, Parser, fetch_parser, has_parser
from shared.downloads.wordnet import WORDNET, installed_wordnet
from shared.settings import Settings
from shared.store.artifacts import ArtifactStore


@dataclass(frozen=True)
class Download:
    name: str
    is_cached: bool
    fetch: Callable[[], object]


def spacy_download(parser: Parser, settings: Settings) -> Download:
    fetch = partial(fetch_parser, parser, settings)
    return Download(parser.source, has_parser(parser, settings), fetch)


def glove_download(settings: Settings) -> Download:
    return _file_download(GLOVE, settings)


def encoder_download(encoder: Encoder, settings: Settings) -> Download:
    fetch = partial(fetch_encoder, encoder, settings)
    return Download(encoder.source, has_encoder(encoder, settings), fetch)


def redis_download(settings: Settings) -> Download:
    fetch = partial(conda.redis_server, settings)
    return Download("Redis", conda.has_redis_server(settings), fetch)


def wordnet_download(settings: Settings) -> Download:
    if installed := installed_wordnet():
        return Download(str(installed), True, lambda: None)
    return _file_download(WORDNET, settings)


def allennlp_downloads(archive: str | None, settings: Settings) -> list[Download]:
    build = partial(allennlp.allennlp_python, settings)
    environment = Download("AllenNLP", allennlp.has_allennlp(settings), build)
    if archive is None:
        public = _file_download(allennlp.PUBLIC_MODEL, settings)
        return [environment, public, encoder_download(BERT, settings)]
    encoder = allennlp.encoder_of(Path(archive).expanduser(), settings)
    return [environment] + ([encoder_download(encoder, settings)] if encoder else [])


def _file_download(file: RemoteFile, settings: Settings) -> Download:
    is_cached = any(path.is_file() for path in file.places(settings))
    return Download(file.name, is_cached, partial(file.fetch, settings))


def downloads_for(jobs: Iterable[PlannedJob], settings: Settings) -> list[Download]:
    """Workers fetch these on first use. A submitter that runs its own worker does so earlier."""
    jobs = list(jobs)
    encoders = {Encoder(**job.payload["encoder"]): None for job in jobs if "encoder" in job.payload}
    needed = [glove_download(settings)] if any(job.payload.get("glove") for job in jobs) else []
    for parser in {Parser(**job.payload["parser"]) for job in jobs if job.kind == "parse"}:
        needed.append(spacy_download(parser, settings))
    if any(job.kind in ("wordnet", "link") and "upload" not in job.payload for job in jobs):
        needed.append(wordnet_download(settings))
    for archive in {j.payload["archive"] for j in jobs if j.payload.get("method") == "allennlp"}:
        needed += allennlp_downloads(archive, settings)
    return needed + [encoder_download(encoder, settings) for encoder in encoders]


def fetch_ahead(
    features: list[str],
    settings: Settings,
    parser: Parser = ENGLISH,
    extras: Iterable[Download] = (),
) -> list[str]:
    """Download all that grids with these features need, and return its names."""
    downloads = [spacy_download(parser, settings), *extras]
    downloads += [] if settings.broker_url else [redis_download(settings)]
    for name in features:
        if name.lower() != "glove":
            downloads.append(encoder_download(resolve_encoder(name, settings), settings))
        elif settings.glove_path is None:
            downloads.append(glove_download(settings))
    for download in downloads:
        download.fetch()
    return [download.name for download in downloads]


def upload_for(jobs: Iterable[PlannedJob], settings: Settings, store: ArtifactStore) -> None:
    """Workers do not see the submitter's disk, so a file of word vectors goes into the store."""
    names = {job.payload.get("upload") for job in jobs if "glove" in job.payload} - {None}
    if names and settings.glove_path:
        sizes = {file.name: file.size for file in store.backend.files()}
        for name in map(str, names):
            if sizes.get(name) != settings.glove_path.stat().st_size:
                store.backend.upload(settings.glove_path, name)
