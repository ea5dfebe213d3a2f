"""Where a project keeps things, and how this machine works for it: the RECLI_* variables."""

import os
import re
import tempfile
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from recli.shared.errors import InputError

# The first is greedy, so that a password with an unescaped @ or / is hidden whole.
_PASSWORDS = (re.compile(r"://[^:/]*:(.+)@"), re.compile(r"(?i)password=([^&\s]+)"))
_SECONDS = {"lease_seconds": "30", "checkpoint_seconds": "60", "stall_seconds": "120"}


@dataclass(frozen=True)
class Site:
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
    stall_seconds: float
    gpus: str | None  # this and the next three are defaults of `recli worker`'s flags
    memory: str | None
    slots: str | None
    threads: str | None

    @classmethod
    def from_environment(cls, **given: object) -> Site:
        """`given` replaces variables, by their fields' names. An empty text unsets one."""
        import platformdirs  # which `recli --help` does without

        names = [own.name for own in fields(cls)]
        texts = {name: str(given.get(name, os.environ.get(_variable(name), ""))) for name in names}
        values: dict[str, Any] = {name: text or None for name, text in texts.items()}
        for name in ("home", "cache", "data_mirror", "glove_path", "allennlp_python"):
            values[name] = values[name] and Path(values[name]).expanduser().absolute()
        if values["artifacts"] and "://" not in values["artifacts"]:
            values["artifacts"] = str(Path(values["artifacts"]).expanduser().absolute())
        values["home"] = values["home"] or platformdirs.user_data_path("recli")
        values["cache"] = values["cache"] or platformdirs.user_cache_path("recli")
        for name, default in _SECONDS.items():
            values[name] = _seconds(name, texts[name] or default)
        return cls(**values)

    def variables(self) -> dict[str, str]:
        """Those from which another process makes this same site."""
        return {_variable(name): str(value or "") for name, value in vars(self).items()}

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


def folder_for_sockets() -> str:
    """A Unix socket's path must fit in about 100 bytes, and a scheduler's TMPDIR can be longer."""
    return "/tmp" if len(os.fsencode(tempfile.gettempdir())) > 60 else tempfile.gettempdir()


def _variable(name: str) -> str:
    return f"RECLI_{name.upper()}"


def _seconds(name: str, text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", text) or not float(text):
        raise InputError(f"{_variable(name)} is {text!r}. Set it to a number of seconds above 0.")
    return float(text)
