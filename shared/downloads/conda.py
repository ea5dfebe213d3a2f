"""Programs and models from conda-forge or its mirror, installed into the cache without root."""

import asyncio
import json
import logging
import os
import shutil
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from recli.shared.downloads.condarc import CHANNEL, CondaSettings, read_settings
from recli.shared.errors import InputError
from recli.shared.site import Site, make_folder

if TYPE_CHECKING:
    from rattler import Client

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

    async def install(channel: str, client: Client) -> None:
        records = await rattler.solve(
            [channel],
            packages,
            gateway=rattler.Gateway(cache_dir=prefix.parent / "repodata", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        cache = prefix.parent / "packages"
        await rattler.install(records, prefix, cache, show_progress=False, client=client)

    await _from_any_mirror(install)


async def unpack_spacy_model(target: Path, name: str, version: str, cache: Path) -> None:
    """Only the package itself: solving would bring a second Python and a second spaCy."""
    import rattler
    from rattler.package_streaming import download_and_extract

    async def unpack(channel: str, client: Client) -> None:
        found = await rattler.Gateway(cache_dir=cache / "repodata", client=client).query(
            [channel], ["noarch"], [f"spacy-model-{name} =={version}"], recursive=False
        )
        if not (records := [record for some in found for record in some]):
            raise InputError("it has no such package")
        record = max(records, key=lambda record: record.build_number)
        await download_and_extract(client, record.url, target, record.sha256)

    await _from_any_mirror(unpack)


async def _from_any_mirror(fetch: Callable[[str, Client], Awaitable[None]]) -> None:
    settings, failures = read_settings(), []
    for channel in settings.channels:
        try:
            return await fetch(channel, _client(settings))
        except Exception as error:  # noqa: BLE001  # rattler's errors share no base class
            where = "" if channel == CHANNEL else f"at {channel} from your conda settings: "
            failures.append(where + _summary(error))
    # Raised out here, so that no traceback shows rattler's error, whose URL may hold a password.
    raise InputError(settings.redact("; ".join(failures)))


def _summary(error: Exception) -> str:
    """The first line, and the deepest cause, such as an unknown certificate."""
    outer, *causes = str(error).split("\nCaused by: ")
    return ": ".join(text.partition("\n")[0] for text in [outer, *causes[-1:]])


def _client(settings: CondaSettings) -> Client:
    import rattler

    config = rattler.Config()
    for scheme, url in settings.proxies.items():
        config.set(f"proxy-config.{scheme}", url)
    if settings.proxies and (direct := os.environ.get("no_proxy") or os.environ.get("NO_PROXY")):
        config.set("proxy-config.non-proxy-hosts", json.dumps(direct.replace(",", " ").split()))
    if settings.verify is False:
        config.set("tls-no-verify", "true")
    if not isinstance(settings.verify, Path):
        return rattler.Client.from_config(config)
    # rattler takes certificates only from these variables, which it reads as it makes a client.
    variable = "SSL_CERT_DIR" if settings.verify.is_dir() else "SSL_CERT_FILE"
    before, os.environ[variable] = os.environ.get(variable), str(settings.verify)
    try:
        return rattler.Client.from_config(config)
    finally:
        del os.environ[variable]
        if before is not None:
            os.environ[variable] = before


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
