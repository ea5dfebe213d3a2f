"""Results go to stdout; progress, notes and logs go to stderr."""

import logging
import re
import sys
from typing import TYPE_CHECKING

import click

from recli.shared.site import Site

if TYPE_CHECKING:
    from recli.shared.store.database import Database

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """A user's text cannot send commands to the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def for_stdout(data: str) -> str:
    """Exact in a file or a pipe, and harmless in a terminal."""
    return printable(data) if sys.stdout.isatty() else data


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def note(text: str, colour: str | None = None) -> None:
    """A notebook shows stderr as if it were an error."""
    colour = "yellow" if text.startswith("Warning: ") else colour
    click.secho(printable(text), fg=colour, file=sys.stdout if in_notebook() else sys.stderr)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def database() -> Database:
    from recli.shared.store.schema import open_database

    return open_database(Site.from_environment())


class NoteHandler(logging.Handler):
    """Looks up stderr for each record, because a live display replaces it."""

    def __init__(self, site: Site | None = None) -> None:
        super().__init__()
        self._site = site

    def emit(self, record: logging.LogRecord) -> None:
        try:
            note((self._site or Site.from_environment()).redact(self.format(record)))
        except OSError:  # a full disk or a closed pipe must not stop a worker
            self.handleError(record)


def start_logging(timestamps: bool) -> None:
    form = "%(asctime)s %(message)s" if timestamps else "%(message)s"
    logging.raiseExceptions = False
    logging.basicConfig(format=form, handlers=[NoteHandler()], force=True)
    logging.getLogger("recli").setLevel(logging.INFO)
