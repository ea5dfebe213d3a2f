"""Checksummed downloads of single files."""

import logging
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from shared.errors import InputError
from shared.hashing import file_digest
from shared.settings import Settings, make_folder

log = logging.getLogger("recli")


@dataclass(frozen=True)
class RemoteFile:
    folder: str
    url: str
    checksum: str
    algorithm: str = "sha256"

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]

    def places(self, settings: Settings) -> list[Path]:
        """Where the file may be: in the mirror, if there is one, and then in the cache."""
        roots = [settings.data_mirror, settings.cache / "data"]
        return [root / self.folder / self.name for root in roots if root]

    def fetch(self, settings: Settings) -> Path:
        places = self.places(settings)
        for path in places:
            if not path.is_file():
                continue
            if file_digest(path, self.algorithm) != self.checksum:
                raise InputError(
                    f"{path} is not the published file: its {self.algorithm} checksum should be "
                    f"{self.checksum}. Replace it with {self.url}, or delete it."
                )
            return path
        self._download(places[-1])
        return places[-1]

    def _download(self, target: Path) -> None:
        import pooch

        pooch.get_logger().setLevel(logging.WARNING)
        log.info("Downloading %s", self.name)
        with FileLock(make_folder(target.parent, "RECLI_CACHE") / f"{self.name}.lock"):
            try:
                checksum = f"{self.algorithm}:{self.checksum}"
                pooch.retrieve(self.url, checksum, self.name, target.parent)
            except (OSError, ValueError) as error:
                cause = "wrong checksum" if type(error) is ValueError else type(error).__name__
                raise InputError(
                    f"Could not download {self.name} ({cause}). Get it from\n  {self.url}\n"
                    f"and save it as\n  {target}\n"
                    f"or set RECLI_DATA_MIRROR to a folder that holds {self.folder}/{self.name}."
                ) from error


GLOVE = RemoteFile(
    "glove",
    "https://github.com/RaRe-Technologies/gensim-data/releases/download/"
    "glove-wiki-gigaword-100/glove-wiki-gigaword-100.gz",
    "40ec481866001177b8cd4cb0df92924f",
    algorithm="md5",  # the only checksum that gensim-data publishes
)
