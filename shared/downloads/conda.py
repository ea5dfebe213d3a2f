"""Programs and models from conda-forge, installed into the cache without root."""

import asyncio
import logging
import shutil
from collections.abc import Callable, Coroutine
from pathlib import Path

from filelock import FileLock

from shared.errors import InputError
from shared.settings import Settings, make_folder

log = logging.getLogger("recli")

SPACY_MODEL = "en_core_web_sm"
SPACY_MODEL_VERSION = "3.8.0"
_SPACY_PACKAGE = f"spacy-model-{SPACY_MODEL}"
_COMPLETE = ".complete"


def has_redis_server(settings: Settings) -> bool:
    return bool(_redis_on_path()) or _is_installed("redis-server", settings)


def redis_server(settings: Settings) -> Path:
    if found := _redis_on_path():
        return Path(found)
    remedy = "Check the network, or put redis-server or valkey-server on the PATH."
    return program_folder("redis-server", settings, remedy) / "redis-server"


def program_folder(package: str, settings: Settings, remedy: str) -> Path:
    """The `bin` folder of an environment that holds `package` and all that it needs."""

    async def install(prefix: Path) -> None:
        import rattler

        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=prefix.parent / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, prefix.parent / "packages", show_progress=False)

    return _install_once(package, settings, install, remedy) / "bin"


def has_spacy_model(settings: Settings) -> bool:
    return _is_installed(f"{_SPACY_PACKAGE}-{SPACY_MODEL_VERSION}", settings)


def spacy_model(settings: Settings) -> Path:
    """The folder of the spaCy pipeline, which is not on PyPI."""

    async def unpack(prefix: Path) -> None:
        import rattler
        from rattler.package_streaming import download_and_extract

        # Only the package itself: solving would bring a second Python and a second spaCy.
        found = await rattler.Gateway(cache_dir=prefix.parent / "repodata").query(
            ["conda-forge"],
            ["noarch"],
            [f"{_SPACY_PACKAGE} =={SPACY_MODEL_VERSION}"],
            recursive=False,
        )
        record = next(record for records in found for record in records)
        await download_and_extract(
            rattler.Client.default_client(), record.url, prefix, record.sha256
        )

    prefix = _install_once(
        f"{_SPACY_PACKAGE}-{SPACY_MODEL_VERSION}",
        settings,
        unpack,
        "Check the network, or copy that folder from a machine that has run recli.",
    )
    return prefix / "site-packages" / SPACY_MODEL / f"{SPACY_MODEL}-{SPACY_MODEL_VERSION}"


def _redis_on_path() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def _is_installed(name: str, settings: Settings) -> bool:
    return (settings.cache / "conda" / name / _COMPLETE).exists()


def _install_once(
    name: str,
    settings: Settings,
    install: Callable[[Path], Coroutine[None, None, None]],
    remedy: str,
) -> Path:
    prefix = settings.cache / "conda" / name
    if _is_installed(name, settings):
        return prefix
    with FileLock(make_folder(prefix.parent, "RECLI_CACHE") / "install.lock"):
        if not _is_installed(name, settings):
            log.info("Getting %s from conda-forge", name)
            # Conda packages record their prefix, so they cannot be built elsewhere and renamed.
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(install(prefix))
            except Exception as error:  # rattler's errors share no base class
                reason = str(error).partition("\n")[0]
                raise InputError(
                    f"Could not get {name} from conda-forge into {prefix} ({reason}). {remedy}"
                ) from error
            (prefix / _COMPLETE).touch()
    return prefix
