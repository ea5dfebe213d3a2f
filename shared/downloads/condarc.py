"""A site's conda settings: where its mirror of conda-forge is, and how to reach it."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from recli.shared.errors import InputError

CHANNEL = "conda-forge"

_KINDS: dict[str, tuple[type, ...]] = {
    "channel_alias": (str,),
    "channels": (list,),
    "custom_channels": (dict,),
    "mirrored_channels": (dict,),
    "proxy_servers": (dict,),
    "ssl_verify": (str, bool),
}
# A URL's login, which may be a token alone, and conda's /t/TOKEN/.
_LOGIN, _TOKEN = re.compile(r"(?<=://)\S*(?=@)"), re.compile(r"(?<=/t/)[^/\s]+")


@dataclass(frozen=True, repr=False)  # its URLs may hold passwords
class CondaSettings:
    channels: list[str]  # the places to try in turn
    proxies: dict[str, str] = field(default_factory=dict)
    verify: bool | Path = True

    def redact(self, text: str) -> str:
        urls = [*self.channels, *self.proxies.values()]
        found = [login.split(":", 1)[-1] for url in urls for login in _LOGIN.findall(url)]
        found += [token for url in urls for token in _TOKEN.findall(url)]
        text = _TOKEN.sub("***", _LOGIN.sub("***", text))
        for secret in filter(None, [*found, *map(unquote, found)]):
            text = text.replace(secret, "***")
        return text


def read_settings() -> CondaSettings:
    """As in conda, a later file wins, lists and tables are merged, and variables come last."""
    listed: list[str] = []
    custom: list[str] = []
    proxies: dict[str, str] = {}
    default, verify = [CHANNEL], "true"
    for source in [*map(_read, _files()), _variables()]:
        urls = _urls(source.get("channels"))
        listed = [url for url in urls if url.endswith(f"/{CHANNEL}")] + listed
        if bases := _urls(source.get("custom_channels", {}).get(CHANNEL)):
            # conda appends the channel's name, although its manual's example has it already.
            custom = [f"{bases[0]}/{CHANNEL}"] + bases * bases[0].endswith(f"/{CHANNEL}")
        # Miniforge ships with mirrored_channels, which must not hide a user's own alias.
        aliased = [f"{alias}/{CHANNEL}" for alias in _urls(source.get("channel_alias"))]
        default = _urls(source.get("mirrored_channels", {}).get(CHANNEL)) or aliased or default
        proxies |= source.get("proxy_servers", {})
        verify = str(source.get("ssl_verify", verify))
    proxies = {key: url for key in ("http", "https") for url in _urls(proxies.get(key))}
    return CondaSettings(list(dict.fromkeys(listed or custom or default)), proxies, _trust(verify))


def _urls(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [os.path.expandvars(str(url)).strip().rstrip("/") for url in values if url]


def _trust(value: str) -> bool | Path:
    if value.lower() in ("false", "no", "off", "0"):
        return False
    if value.lower() in ("true", "yes", "on", "1", "truststore", "<system>"):
        return True
    if not (path := Path(os.path.expandvars(value)).expanduser()).exists():
        raise InputError(f"conda's ssl_verify is {path}, which does not exist. Correct it.")
    return path


def _variables() -> dict[str, Any]:
    found = {
        key: value
        for key in ("channel_alias", "channels", "ssl_verify")
        for program in ("CONDA", "MAMBA")
        if (value := os.environ.get(f"{program}_{key.upper()}"))
    }
    return {**found, "channels": found.get("channels", "").split(",")}


def _files() -> Iterator[Path]:
    """conda's and mamba's places, the weakest first."""
    conda = os.environ.get("CONDA_EXE") or shutil.which("conda")
    installation = os.environ.get("CONDA_ROOT") or (conda and str(Path(conda).resolve().parents[1]))

    def in_folders(*folders: str | None) -> list[str]:
        names = (".condarc", "condarc", "condarc.d", ".mambarc")
        return [f"{folder}/{name}" for folder in folders if folder for name in names]

    places = in_folders("/etc/conda", "/var/lib/conda", installation, "$MAMBA_ROOT_PREFIX")
    places += in_folders("$XDG_CONFIG_HOME/conda", "~/.config/conda", "~/.conda")
    places += ["~/.condarc", "~/.mambarc"]
    # The base environment is the installation, whose files must stay weaker than the user's.
    if os.environ.get("CONDA_PREFIX") not in (installation, os.environ.get("MAMBA_ROOT_PREFIX")):
        places += in_folders("$CONDA_PREFIX")
    for place in [*places, "$CONDARC", "$MAMBARC"]:
        path = Path(os.path.expanduser(os.path.expandvars(place)))
        if os.path.isdir(path) and path != Path():
            yield from sorted([*path.glob("*.yml"), *path.glob("*.yaml")])
        elif os.path.isfile(path):
            yield path


def _read(path: Path) -> dict[str, Any]:
    import yaml  # type: ignore[import-untyped]

    try:
        content = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise InputError(f"Could not read {path} ({error.strerror}). Make it readable.") from None
    except yaml.YAMLError as error:  # its text quotes the line, which may hold a password
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise InputError(f"{path} is not valid YAML{where}. Correct it.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} does not hold conda settings. Write them as `key: value`.")
    settings = {key: content[key] for key in _KINDS if content.get(key) is not None}
    for key, value in settings.items():
        if not isinstance(value, _KINDS[key]):
            raise InputError(f"{key} in {path} must be a {_KINDS[key][0].__name__}. Correct it.")
    return settings
