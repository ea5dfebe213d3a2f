"""The RECLI_* environment variables."""

import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import platformdirs

from shared.errors import InputError

# The first is greedy, so that a password with an unescaped @ or / is hidden whole.
_PASSWORDS = (re.compile(r"://[^:/]*:(.+)@"), re.compile(r"(?i)password=([^&\s]+)"))


@dataclass(frozen=True)
class Settings:
    home: Path
    cache: Path
    artifacts: str | None  # a folder or an s3:// URL; None means a folder in `home`
    database_url: str | None = field(repr=False)
    broker_url: str | None = field(repr=False)
    data_mirror: Path | None
    glove_path: Path | None
    allennlp_python: Path | None
    lease_seconds: float
    checkpoint_seconds: float

    @classmethod
    def from_environment(cls) -> "Settings":
        return cls(
            home=_path("RECLI_HOME") or platformdirs.user_data_path("recli"),
            cache=_path("RECLI_CACHE") or platformdirs.user_cache_path("recli"),
            artifacts=os.environ.get("RECLI_ARTIFACTS") or None,
            database_url=os.environ.get("RECLI_DATABASE_URL") or None,
            broker_url=os.environ.get("RECLI_BROKER_URL") or None,
            data_mirror=_path("RECLI_DATA_MIRROR"),
            glove_path=_path("RECLI_GLOVE_PATH"),
            allennlp_python=_path("RECLI_ALLENNLP_PYTHON"),
            lease_seconds=_seconds("RECLI_LEASE_SECONDS", 30),
            checkpoint_seconds=_seconds("RECLI_CHECKPOINT_SECONDS", 60),
        )

    def data_folders(self, name: str) -> list[Path]:
        """Where a dataset's files may be: in the mirror, if there is one, then in the cache."""
        return [root / name for root in (self.data_mirror, self.cache / "data") if root]

    def redact(self, text: str) -> str:
        """`text` without the passwords of the database and the broker."""
        urls = (self.database_url or "", self.broker_url or "")
        found = {secret for url in urls for form in _PASSWORDS for secret in form.findall(url)}
        # A parser cuts a password at an unescaped @, and then calls the rest a host in its errors.
        found |= {part for secret in found for part in secret.split("@") if len(part) > 3}
        found |= {unquote(secret) for secret in found}
        for secret in sorted(found, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def make_folder(folder: Path, variable: str) -> Path:
    """Create `folder`, or say which setting to change."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {folder}: {error.strerror}. Set {variable} to a writable folder."
        ) from error
    return folder


def keep_temporary_paths_short() -> None:
    """A Unix socket's path must fit in about 100 bytes, and a scheduler's TMPDIR can be longer."""
    if len(os.fsencode(tempfile.gettempdir())) > 60:
        tempfile.tempdir = "/tmp"


def _path(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def _seconds(variable: str, default: float) -> float:
    value = os.environ.get(variable) or str(default)
    if not re.fullmatch(r"\d+(\.\d+)?", value) or not float(value):
        raise InputError(f"{variable} is {value!r}. Set it to a number of seconds above 0.")
    return float(value)
