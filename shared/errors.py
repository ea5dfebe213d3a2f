"""Errors that a user can act on. They are printed without a traceback; real bugs keep theirs."""

import difflib
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path


class RecliError(Exception):
    """The work could not be done. The message says why, and what to do next."""

    exit_code = 1


class InputError(RecliError):
    """A flag, a setting or a file is wrong, or something it names cannot be reached."""

    exit_code = 2


class Unavailable(InputError):
    """A service is out of reach or out of space. That is no fault of the job that needed it."""


def need_extra(extra: str, purpose: str, module: str) -> None:
    """Call it before importing a module that only an extra installs."""
    if find_spec(module) is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", module.replace("_", "-")])
        raise InputError(f"{purpose} needs the extra recli[{extra}]. Install it with:\n  {command}")


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest spelling."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


@contextmanager
def writing_out(out: Path) -> Iterator[None]:
    """Around the writing of what `--out` names."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Change --out.") from error
