"""Hugging Face encoders, pinned to a revision and fetched without importing torch."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from recli.shared.errors import InputError
from recli.shared.hashing import content_key, file_digest
from recli.shared.site import Site

log = logging.getLogger("recli")

_SMALL_FILES = (".json", ".txt", ".model")
# Written after the last file, because the hub's cache does not know when a model is whole.
_COMPLETE = ".complete"


@dataclass(frozen=True)
class Encoder:
    """A hub model at a commit, or a folder with the hash of its files."""

    source: str
    revision: str

    @property
    def is_folder(self) -> bool:
        return Path(self.source).is_absolute()


BERT = Encoder("google-bert/bert-base-uncased", "86b5e0934494bd15c9632b12f734a8a67f723594")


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

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cache = _hub_cache(site)
    with _hub_errors(name):
        # The cached revision comes first, so that a new upload does not fork a grid in progress.
        config = try_to_load_from_cache(name, "config.json", cache)
        if not isinstance(config, str):
            config = hf_hub_download(name, "config.json", cache_dir=cache)
    return Encoder(name, Path(config).parent.name)


def encoder_file(encoder: Encoder, name: str, site: Site) -> Path:
    if encoder.is_folder:
        return Path(encoder.source, name)
    with _hub_errors(encoder.source):
        return _download(encoder, name, site)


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
    with _hub_errors(encoder.source):
        for name in needed_files(list_repo_files(encoder.source, revision=encoder.revision)):
            folder = _download(encoder, name, site).parent
    (folder / _COMPLETE).touch()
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
    from huggingface_hub import hf_hub_download

    cache = _hub_cache(site)
    return Path(hf_hub_download(encoder.source, name, revision=encoder.revision, cache_dir=cache))


def _local_copy(encoder: Encoder, site: Site) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(encoder.source, _COMPLETE, _hub_cache(site), encoder.revision)
    return Path(found).parent if isinstance(found, str) else None


def _hub_cache(site: Site) -> Path | None:
    chosen_by_user = os.environ.get("HF_HOME") or os.environ.get("HF_HUB_CACHE")
    return None if chosen_by_user else site.cache / "huggingface"


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub.errors import HTTPError

    try:
        yield
    except (OSError, ValueError, HTTPError) as error:
        raise InputError(
            f"Could not get the encoder {name!r} ({type(error).__name__}). --features takes bert, "
            "glove, a model's name on huggingface.co, or a folder that holds a model. "
            "Check the spelling and the network, or download the model and name its folder."
        ) from error
