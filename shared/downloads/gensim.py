"""gensim has no wheel for Python 3.14, so it gets an environment of its own."""

from pathlib import Path

from recli.shared.downloads import conda
from recli.shared.site import Site

_PACKAGE, _VERSION = "gensim", "4.4.0"


def has_gensim(site: Site) -> bool:
    return conda.is_installed(f"{_PACKAGE}-{_VERSION}", site)


def gensim_python(site: Site) -> Path:
    """The interpreter, built on first use."""

    async def build(prefix: Path) -> None:
        await conda.create_environment(prefix, [f"{_PACKAGE} =={_VERSION}"])

    remedy = "Check the network and the free disk space."
    return conda.install_once(f"{_PACKAGE}-{_VERSION}", site, build, remedy) / "bin" / "python"
