"""The downloads and uploads that jobs need before they can run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from recli.shared.downloads import allennlp, conda
from recli.shared.downloads.encoders import (
    BERT,
    Encoder,
    fetch_encoder,
    has_encoder,
    resolve_encoder,
)
from recli.shared.downloads.files import GLOVE, RemoteFile
from recli.shared.downloads.gensim import gensim_python, has_gensim
from recli.shared.downloads.parsers import ENGLISH, Parser, fetch_parser, has_parser
from recli.shared.downloads.wordnet import WORDNET, installed_wordnet
from recli.shared.errors import need_extra
from recli.shared.site import Site
from recli.shared.specs.jobs import (
    EdgesJob,
    EmbedJob,
    EncodeJob,
    JobSpec,
    LinkJob,
    ParseJob,
    ParserJob,
    TaggerJob,
    WordnetJob,
)
from recli.shared.specs.pipeline import AllenNLP, Lookup
from recli.shared.store.artifacts import ArtifactStore


@dataclass(frozen=True)
class Download:
    name: str
    is_cached: bool
    fetch: Callable[[], object]


def spacy_download(parser: Parser, site: Site) -> Download:
    fetch = partial(fetch_parser, parser, site)
    return Download(parser.source, has_parser(parser, site), fetch)


def glove_download(site: Site) -> Download:
    return _file_download(GLOVE, site)


def encoder_download(encoder: Encoder, site: Site) -> Download:
    fetch = partial(fetch_encoder, encoder, site)
    return Download(encoder.source, has_encoder(encoder, site), fetch)


def redis_download(site: Site) -> Download:
    fetch = partial(conda.redis_server, site)
    return Download("Redis", conda.has_redis_server(site), fetch)


def gensim_download(site: Site) -> Download:
    return Download("gensim", has_gensim(site), partial(gensim_python, site))


def wordnet_download(site: Site) -> Download:
    if installed := installed_wordnet():
        return Download(str(installed), True, lambda: None)
    return _file_download(WORDNET, site)


def allennlp_downloads(archive: str | None, site: Site) -> list[Download]:
    build = partial(allennlp.allennlp_python, site)
    environment = Download("AllenNLP", allennlp.has_allennlp(site), build)
    if archive is None:
        public = _file_download(allennlp.PUBLIC_MODEL, site)
        return [environment, public, encoder_download(BERT, site)]
    encoder = allennlp.encoder_of(Path(archive).expanduser(), site)
    return [environment] + ([encoder_download(encoder, site)] if encoder else [])


def _file_download(file: RemoteFile, site: Site) -> Download:
    is_cached = any(path.is_file() for path in file.places(site))
    return Download(file.name, is_cached, partial(file.fetch, site))


def model_of(job: JobSpec) -> Parser | Encoder | Lookup | AllenNLP | None:
    """What it loads from outside the store."""
    match job:
        case ParseJob():
            return job.parser
        case EdgesJob(source=AllenNLP() as labeller):
            return labeller
        case EncodeJob(features=own) | ParserJob(features=own) | TaggerJob(features=own):
            return own if isinstance(own, Lookup) else own.encoder
    return None


def names_a_path(job: JobSpec) -> bool:
    model = model_of(job)
    is_folder = isinstance(model, Parser | Encoder) and model.is_folder
    return is_folder or (isinstance(model, AllenNLP) and bool(model.archive))


def downloads_for(jobs: Sequence[JobSpec], site: Site) -> list[Download]:
    """Workers fetch these on first use. A submitter that runs its own worker does so earlier."""
    needed = []
    for model in dict.fromkeys(map(model_of, jobs)):
        match model:
            case Parser():
                needed.append(spacy_download(model, site))
            case Encoder():
                needed.append(encoder_download(model, site))
            case Lookup(vectors=None):
                needed.append(glove_download(site))
            case AllenNLP():
                needed += allennlp_downloads(model.archive, site)
    if any(isinstance(job, WordnetJob | LinkJob) and not job.upload for job in jobs):
        need_extra("wordnet", "WordNet", "nltk")
        needed.append(wordnet_download(site))
    if any(isinstance(job, EmbedJob) for job in jobs):
        needed.append(gensim_download(site))
    return needed


def fetch_ahead(
    features: list[str],
    site: Site,
    parser: Parser = ENGLISH,
    extras: Iterable[Download] = (),
) -> list[str]:
    """Download all that grids with these features need, and return its names."""
    downloads = [spacy_download(parser, site), gensim_download(site), *extras]
    downloads += [] if site.broker_url else [redis_download(site)]
    for name in features:
        if name.lower() != "glove":
            downloads.append(encoder_download(resolve_encoder(name, site), site))
        elif site.glove_path is None:
            downloads.append(glove_download(site))
    for download in downloads:
        download.fetch()
    return [download.name for download in downloads]


def upload_for(jobs: Iterable[JobSpec], site: Site, store: ArtifactStore) -> None:
    """Workers do not see the submitter's disk, so a file of word vectors goes into the store."""
    names = {model.vectors for model in map(model_of, jobs) if isinstance(model, Lookup)} - {None}
    if names and site.glove_path:
        sizes = {file.name: file.size for file in store.backend.files()}
        for name in map(str, names):
            if sizes.get(name) != site.glove_path.stat().st_size:
                store.backend.upload(site.glove_path, name)
