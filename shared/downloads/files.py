"""Checksummed downloads of single files."""

import gzip
import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from recli.shared.errors import InputError
from recli.shared.host import quiet
from recli.shared.site import Site, make_folder
from recli.shared.text import UNREADABLE, cannot_read

log = logging.getLogger("recli")


@dataclass(frozen=True)
class RemoteFile:
    folder: str
    url: str
    checksum: str | None  # None where its publisher gives none
    algorithm: str = "sha256"
    saved_as: str | None = None  # for an address that does not end in a file name

    @property
    def name(self) -> str:
        return self.saved_as or self.url.rsplit("/", 1)[1]

    def places(self, site: Site) -> list[Path]:
        folders = site.data_folders(self.folder)
        endings = ("",) if self.name.endswith((".gz", ".zip")) else (".gz", "")
        return [folder / f"{self.name}{packed}" for folder in folders for packed in endings]

    def fetch(self, site: Site) -> Path:
        places = self.places(site)
        for path in places:
            if not path.is_file():
                continue
            if self.checksum and self._digest(path) != self.checksum:
                raise InputError(
                    f"{path} is not the published file: its {self.algorithm} checksum should be "
                    f"{self.checksum}. Replace it with {self.url}, or delete it."
                )
            return path
        self._download(places[-1])
        return places[-1]

    def _digest(self, path: Path) -> str:
        """A copy that its user has gzipped is checked as it was published."""
        try:
            with (open if path.name == self.name else gzip.open)(path, "rb") as file:
                return hashlib.file_digest(file, self.algorithm).hexdigest()
        except UNREADABLE as error:
            raise cannot_read(path, error) from error

    def _download(self, target: Path) -> None:
        import pooch

        log.info("Downloading %s", self.name)
        with FileLock(make_folder(target.parent, "RECLI_CACHE") / f"{self.name}.lock"):
            try:
                checksum = self.checksum and f"{self.algorithm}:{self.checksum}"
                with quiet(pooch.get_logger()):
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
