"""Programs and models from conda-forge, installed into the cache without root."""

import asyncio
import logging
import shutil
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from filelock import FileLock

from recli.shared.errors import InputError
from recli.shared.site import Site, make_folder

log = logging.getLogger("recli")

_COMPLETE = ".complete"


def has_redis_server(site: Site) -> bool:
    return bool(_redis_on_path()) or is_installed("redis-server", site)


def redis_server(site: Site) -> Path:
    if found := _redis_on_path():
        return Path(found)
    remedy = "Check the network, or put redis-server or valkey-server on the PATH."
    return program_folder("redis-server", site, remedy) / "redis-server"


def program_folder(package: str, site: Site, remedy: str) -> Path:
    """The `bin` folder of an environment that holds `package` and all that it needs."""
    install = partial(create_environment, packages=[package])
    return install_once(package, site, install, remedy) / "bin"


async def create_environment(prefix: Path, packages: list[str]) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=prefix.parent / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, prefix.parent / "packages", show_progress=False)


async def unpack_spacy_model(target: Path, name: str, version: str, cache: Path) -> None:
    """Only the package itself: solving would bring a second Python and a second spaCy."""
    import rattler
    from rattler.package_streaming import download_and_extract

    found = await rattler.Gateway(cache_dir=cache / "repodata").query(
        ["conda-forge"], ["noarch"], [f"spacy-model-{name} =={version}"], recursive=False
    )
    if not (records := [record for some in found for record in some]):
        raise InputError("it has no such package")
    record = max(records, key=lambda record: record.build_number)
    await download_and_extract(rattler.Client.default_client(), record.url, target, record.sha256)


def _redis_on_path() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def is_installed(name: str, site: Site) -> bool:
    return (site.cache / "conda" / name / _COMPLETE).exists()


def install_once(
    name: str,
    site: Site,
    install: Callable[[Path], Coroutine[None, None, None]],
    remedy: str,
) -> Path:
    prefix = site.cache / "conda" / name
    if is_installed(name, site):
        return prefix
    with FileLock(make_folder(prefix.parent, "RECLI_CACHE") / "install.lock"):
        if not is_installed(name, site):
            log.info("Getting %s from conda-forge", name)
            # Conda packages record their prefix, so they cannot be built elsewhere and renamed.
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                with ThreadPoolExecutor(1) as thread:  # a notebook's own runs an event loop
                    thread.submit(asyncio.run, install(prefix)).result()
            except Exception as error:  # rattler's errors share no base class
                reason = str(error).partition("\n")[0]
                raise InputError(
                    f"Could not get {name} from conda-forge into {prefix} ({reason}). {remedy}"
                ) from error
            (prefix / _COMPLETE).touch()
    return prefix
