"""Immutable files, each with the hash of its contents in its name.

SQL records which name is a job's output. So a worker that has lost its lease can upload what it
likes and change nothing, and any copy can be checked against its own name.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from recli.shared.arrays import Artifact, read_artifact, write_artifact
from recli.shared.errors import RecliError, Unavailable
from recli.shared.hashing import file_digest
from recli.shared.site import make_folder
from recli.shared.store.backends import Folder, backend_at
from recli.shared.store.database import Database

NAME = re.compile(r"[a-z0-9-]+-(?P<digest>[0-9a-f]{32})(\.[a-z0-9]+)?")
_MARK = "shared-store"


class DamagedArtifact(RecliError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"The artifact {name} is missing or damaged. Run the command that made it again, "
            "and then submit the grid again."
        )


def artifact_name(label: str, path: Path, suffix: str) -> str:
    return f"{label}-{file_digest(path)[:32]}{suffix}"


class ArtifactStore:
    def __init__(self, database: Database) -> None:
        site, own = database.site, database.identity
        private = Folder(site.home / "artifacts" / own)
        self.backend = backend_at(site.artifacts, own) if site.artifacts else private
        # Mapped files must not change under a job, so only the private folder is read in place.
        self.local = Folder(site.cache / "artifacts" / own) if site.artifacts else private
        self.stamps = site.cache / "verified" / own

    def check(self) -> None:
        """Fail now, and not in every job, if the store cannot be written."""
        self.delete(self.put("probe", lambda path: path.write_text(path.name), keep_local=False))

    def mark(self) -> None:
        """A submitter's sign, by which a worker knows that it has the same store."""
        with self.local.scratch() as sign:
            sign.write_text("Workers look for this file.")
            self.backend.upload(sign, _MARK)

    def check_mark(self) -> None:
        try:
            with self.local.scratch() as sign:
                self.backend.download(_MARK, sign)
        except FileNotFoundError:
            raise Unavailable(
                f"{self.backend} is not the store that the grid was submitted to. Give every "
                "machine the same RECLI_ARTIFACTS. If the store was emptied, run `recli retry`."
            ) from None

    def put(self, label: str, write: Callable[[Path], object], keep_local: bool = True) -> str:
        """Publish what `write` puts at the path that it is given, and return the name."""
        with self.local.scratch() as partial:
            write(partial)
            name = artifact_name(label, partial, ".safetensors")
            if self.backend != self.local:
                self.backend.upload(partial, name)
            if keep_local or self.backend == self.local:
                self.local.adopt(partial, name)
        return name

    def put_arrays(
        self, label: str, arrays: Mapping[str, Any], meta: Any, keep_local: bool = True
    ) -> str:
        return self.put(label, lambda path: write_artifact(path, arrays, meta), keep_local)

    def read(self, name: str) -> Artifact:
        return read_artifact(self.get(name))

    def get(self, name: str) -> Path:
        """A local file that has been checked against its name."""
        path = self.local.path / name
        # Slots that want the same file wait for one download.
        with FileLock(make_folder(self.stamps, "RECLI_CACHE") / f"{name}.lock"):
            if self._is_intact(path):
                return path
            if self.backend != self.local:
                with self.local.scratch() as partial:
                    try:
                        self.backend.download(name, partial)
                    except FileNotFoundError:
                        raise DamagedArtifact(name) from None
                    self.local.adopt(partial, name)
                if self._is_intact(path):
                    return path
        raise DamagedArtifact(name)

    def delete(self, name: str) -> None:
        self.backend.delete(name)
        self.delete_local(name)

    def delete_local(self, name: str) -> None:
        self.local.delete(name)
        for bookkeeping in (name, f"{name}.lock"):
            (self.stamps / bookkeeping).unlink(missing_ok=True)

    def _is_intact(self, path: Path) -> bool:
        """Hashes a file once, and again whenever it has been written to."""
        if not path.exists():
            return False
        stat, stamp = path.stat(), self.stamps / path.name
        state = f"{stat.st_ino} {stat.st_size} {stat.st_ctime_ns}"
        if stamp.exists() and stamp.read_text() == state:
            return True
        match = NAME.fullmatch(path.name)
        if not match or not file_digest(path).startswith(match["digest"]):
            return False
        stamp.write_text(state)
        return True
