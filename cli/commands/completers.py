"""What the shell offers after Tab. A completer never fails, and never creates a database."""

import glob
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem

from recli.shared.errors import RecliError
from recli.shared.registry import GRAPHS, SEMANTIC_GRAPHS
from recli.shared.site import Site

if TYPE_CHECKING:
    from recli.shared.store.database import Database

Names = Callable[[], Iterable[str]]
Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]


def one_of(names: Names, separators: str = "") -> Completer:
    """Completes what follows the last of `separators`, as `se` in `chain,syn+se`."""

    def complete(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
        done = typed[: max(map(typed.rfind, separators), default=-1) + 1]
        return [CompletionItem(done + name) for name in names() if (done + name).startswith(typed)]

    return complete


def name_or_file(names: Names) -> Completer:
    def complete(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
        if not (found := [name for name in names() if name.startswith(typed)]):
            return [CompletionItem(typed, type="file")]
        # The shell's own completion of files would replace the names.
        return list(map(CompletionItem, found + glob.glob(f"{glob.escape(typed)}*")))

    return complete


def datasets() -> Iterable[str]:
    from recli.shared.datasets.dataset import BUILT_IN

    return BUILT_IN


def graphs() -> Iterable[str]:
    from recli.orchestrator.sources.named import PARSER, PARSES

    return dict.fromkeys([*GRAPHS, *SEMANTIC_GRAPHS, *_registered(PARSER, PARSES)])


def knowledge_graphs() -> Iterable[str]:
    from recli.orchestrator.sources.named import KNOWLEDGE

    return _registered(KNOWLEDGE)


def grids() -> Iterable[str]:
    from recli.orchestrator.queue.lookup import grid_names

    return _stored(grid_names)


def _registered(*kinds: str) -> list[str]:
    from recli.orchestrator.sources.named import read_sources

    return _stored(lambda database: [source.name for source in read_sources(database, *kinds)])


def _stored(read: Callable[[Database], list[str]]) -> list[str]:
    from recli.shared.store.schema import existing_database

    with suppress(RecliError):
        if database := existing_database(Site.from_environment()):
            return read(database)
    return []
