"""What the public objects share: a site, its database, and a way to speak to their user."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recli.cli.views.output import NoteHandler, note
from recli.shared.host import quiet, untouched
from recli.shared.site import Site

if TYPE_CHECKING:
    import pandas as pd

    from recli.shared.store.database import Database

AnyPath = str | os.PathLike[str]

_LOG = logging.getLogger("recli")


def path_of(given: AnyPath) -> Path:
    return Path(given).expanduser()


def frame_of(rows: Iterable[Any], columns: Sequence[str] | None = None) -> pd.DataFrame:
    with untouched():
        import pandas as pd

    return pd.DataFrame(list(rows), columns=columns and list(columns))


class Session:
    def __init__(self, site: Site, is_quiet: bool) -> None:
        self.site, self.is_quiet = site, is_quiet
        self.closing = threading.Event()
        self.background: dict[int, threading.Thread] = {}  # by their grids' ids

    @cached_property
    def database(self) -> Database:
        from recli.shared.store.schema import open_database

        with self.working():
            return open_database(self.site)

    def say(self, *lines: str) -> None:
        for line in () if self.is_quiet else lines:
            note(line)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Leaves the caller's process as it was. If that has set up no logging, ours is shown."""
        with untouched(), ExitStack() as stack:
            if not (self.is_quiet or _LOG.hasHandlers()):
                stack.enter_context(quiet(_LOG, logging.INFO))
                _LOG.addHandler(handler := NoteHandler(self.site))
                stack.callback(_LOG.removeHandler, handler)
            yield

    def close(self) -> None:
        self.closing.set()
        while self.background:
            self.background.popitem()[1].join()
        self.closing.clear()
        if database := vars(self).pop("database", None):
            database.engine.dispose()
