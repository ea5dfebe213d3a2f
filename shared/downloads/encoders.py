"""Hugging Face encoders, pinned to a revision and fetched without importing torch."""

import errno
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from recli.shared.downloads.snapshots import COMPLETE, lacks, may_lack_settings
from recli.shared.errors import InputError
from recli.shared.hashing import content_key, file_digest
from recli.shared.site import Site

log = logging.getLogger("recli")

_SMALL_FILES = (".json", ".txt", ".model")


@dataclass(frozen=True)
class Encoder:
    """A hub model at a commit, or a folder with the hash of its files."""

    source: str
    revision: str

    @property
    def is_folder(self) -> bool:
        return Path(self.source).is_absolute()


BERT = Encoder("google-bert/bert-base-uncased", "86b5e0934494bd15c9632b12f734a8a67f723594")
# The hub redirects this name, but a cache files the model under the name that was asked for.
_OLD_NAMES = {BERT.source: ["bert-base-uncased"]}


def resolve_encoder(name: str, site: Site) -> Encoder:
    if name.lower() == "bert":
        return BERT
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(
                f"{folder} has no config.json. Name a folder written by save_pretrained()."
            )
        return Encoder(str(folder.resolve()), _folder_digest(folder))

    with _hub_errors(name, "main", site):
        # The cached revision comes first, so that a new upload does not fork a grid in progress.
        if cached := _snapshots(name, "main", site):
            return Encoder(name, cached[0].name)
        config = _download(Encoder(name, "main"), "config.json", site)
    return Encoder(name, config.parent.name)


def encoder_file(encoder: Encoder, name: str, site: Site) -> Path:
    if encoder.is_folder:
        return Path(encoder.source, name)
    with _hub_errors(encoder.source, encoder.revision, site):
        cached = (folder / name for folder in _snapshots(encoder.source, encoder.revision, site))
        return next(filter(Path.is_file, cached), None) or _download(encoder, name, site)


def has_encoder(encoder: Encoder, site: Site) -> bool:
    return encoder.is_folder or _local_copy(encoder, site) is not None


def fetch_encoder(encoder: Encoder, site: Site) -> Path:
    """The folder with the encoder's weights and tokenizer."""
    if encoder.is_folder:
        folder = Path(encoder.source)
        if not folder.is_dir() or _folder_digest(folder) != encoder.revision:
            raise InputError(
                f"{folder} is missing on this machine, or has changed since the grid was "
                "submitted. Put the same files there, or submit the grid again."
            )
        return folder
    if cached := _local_copy(encoder, site):
        return cached

    from huggingface_hub import list_repo_files

    log.info("Downloading %s", encoder.source)
    with _hub_errors(encoder.source, encoder.revision, site):
        for name in needed_files(list_repo_files(encoder.source, revision=encoder.revision)):
            folder = _download(encoder, name, site).parent
        (folder / COMPLETE).touch()
    return folder


def needed_files(names: list[str]) -> list[str]:
    """The configuration, the tokenizer and one copy of the weights."""
    top = sorted(name for name in names if "/" not in name)
    weights = [name for name in top if name.endswith(".safetensors")] or [
        name for name in top if name.startswith("pytorch_model") and name.endswith(".bin")
    ]
    return [name for name in top if name.endswith(_SMALL_FILES)] + weights


def _folder_digest(folder: Path) -> str:
    names = needed_files([path.name for path in folder.iterdir() if path.is_file()])
    return content_key({name: file_digest(folder / name) for name in names})


def _download(encoder: Encoder, name: str, site: Site) -> Path:
    from huggingface_hub import constants, hf_hub_download

    # A site may set it to years, to mean no limit. httpcore2 2.19 overflows beyond 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    cache = _hub_caches(site)[0]
    return Path(hf_hub_download(encoder.source, name, revision=encoder.revision, cache_dir=cache))


def _local_copy(encoder: Encoder, site: Site) -> Path | None:
    from huggingface_hub import is_offline_mode

    for folder in _snapshots(encoder.source, encoder.revision, site):
        if not lacks(folder) and (is_offline_mode() or not may_lack_settings(folder)):
            return folder
    return None


def _snapshots(name: str, revision: str, site: Site) -> list[Path]:
    """The cached folders of a model at a commit or a branch, whole ones first."""
    from huggingface_hub import try_to_load_from_cache

    configs = [
        try_to_load_from_cache(known_as, "config.json", cache, revision)
        for cache in _hub_caches(site)
        for known_as in (name, *_OLD_NAMES.get(name, ()))
    ]
    folders = [Path(config).parent for config in configs if isinstance(config, str)]
    return sorted(folders, key=lambda folder: bool(lacks(folder)))


def _hub_caches(site: Site) -> list[Path]:
    """Where models are looked for. Downloads go to the first."""
    from huggingface_hub import constants, is_offline_mode

    usual, own = Path(constants.HF_HUB_CACHE), site.cache / "huggingface"
    is_chosen = any(map(os.environ.get, ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")))
    caches = [usual, own] if is_chosen else [own, usual]
    return caches if is_offline_mode() else caches[:1]


@contextmanager
def _hub_errors(name: str, revision: str, site: Site) -> Iterator[None]:
    from huggingface_hub import is_offline_mode
    from huggingface_hub.errors import HTTPError

    try:
        yield
    except (OSError, ValueError, HTTPError) as error:
        if getattr(error, "errno", None) in (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                f"Could not keep the encoder {name!r} in a cache ({error}). Set HF_HOME to a "
                "folder that you can write, with free space."
            ) from error
        if is_offline_mode() and not isinstance(error, ValueError):  # that is a malformed name
            raise InputError(_missing_offline(name, revision, site)) from error
        raise InputError(
            f"Could not get the encoder {name!r} ({type(error).__name__}). --features takes bert, "
            "glove, a model's name on huggingface.co, or a folder that holds a model. "
            "Check the spelling and the network, or download the model and name its folder."
        ) from error


def _missing_offline(name: str, revision: str, site: Site) -> str:
    problem = f"is not in {' or '.join(map(str, _hub_caches(site)))}"
    if partial := _snapshots(name, revision, site):
        problem = f"lacks {lacks(partial[0]) or 'a file'} in {partial[0]}"
    elif (others := _snapshots(name, "main", site)) and not lacks(others[0]):
        problem = f"is needed at revision {revision}, but the cache has only {others[0]}"
    features = "bert" if Encoder(name, revision) == BERT else name
    return (
        f"The encoder {name!r} {problem}, and HF_HUB_OFFLINE forbids downloading it. On a machine "
        f"with internet, run `recli fetch --features {features}` with the same cache, or give "
        "--features a folder that holds the model."
    )
