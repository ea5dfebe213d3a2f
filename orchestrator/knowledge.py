"""Importing a knowledge graph, and finding the one that a grid names."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from orchestrator.sources import KNOWLEDGE, Source, read_sources, register
from shared.datasets.dataset import DEMO_FACTS, Dataset
from shared.errors import InputError
from shared.hashing import file_digest
from shared.knowledge.delimited import Triple
from shared.knowledge.lookup import MISSING, Names
from shared.settings import Settings
from shared.store.arrays import Artifact, read_artifact
from shared.store.artifacts import ArtifactStore, DamagedArtifact
from shared.store.backends import Folder
from shared.store.database import Database
from shared.store.schema import open_database

# Is given the statements so far, and the share of the file that is read; `None` once all of it is.
ShowImport = Callable[[int, float | None], None]
_SHOW_EVERY = 100_000


@dataclass(frozen=True)
class KnowledgeSource:
    name: str
    artifact: str
    names: Names
    properties: list[str]

    def check_fits(self, dataset: Dataset) -> None:
        ids = dict.fromkeys(
            name for example in dataset.examples for name in example.entities if name
        )
        # Read in the wrong order, a fact would make the label a neighbour of the subject.
        if misplaced := [
            n for n in self.properties if n in ids and self.names.number(n) == MISSING
        ]:
            raise InputError(
                f"{self.name} has the entity {misplaced[0]!r} as a property. If its columns are "
                "in another order, name them in a header, such as: head, tail, property."
            )
        if not any(self.names.number(name) != MISSING for name in ids):
            raise InputError(
                f"None of the {len(ids):,} entity ids of {dataset.name} is in {self.name}. The "
                f"dataset's look like {next(iter(ids))!r}, and the graph's like "
                f"{self.names.text(len(self.names) // 2)!r}. Use the same ids in both."
            )


def import_knowledge(
    database: Database, path: Path, name: str, show: ShowImport, digest: str = ""
) -> Source:
    """`digest` is for a file that a grid named, which is found again by its contents."""
    counts: dict[str, int] = {}
    store = ArtifactStore(database)
    artifact = store.put("knowledge", lambda target: counts.update(_convert(path, target, show)))
    source = Source(KNOWLEDGE, name, path.name, counts, digest, artifact)
    register(database, source)
    return source


def open_knowledge(given: str, settings: Settings, show: ShowImport) -> Artifact:
    """For an exported model. A file needs no database: its compact form goes into the cache."""
    if not (path := Path(given).expanduser()).is_file():
        database = open_database(settings)
        return ArtifactStore(database).read(find_knowledge(database, given, show).artifact)
    cache, name = Folder(settings.cache / "data" / "knowledge"), f"{file_digest(path)}.safetensors"
    if not (cache.path / name).exists():
        with cache.scratch() as partial:
            _convert(path, partial, show)
            cache.adopt(partial, name)
    return read_artifact(cache.path / name)


def _convert(path: Path, target: Path, show: ShowImport) -> dict[str, int]:
    from shared.knowledge.compact import write_facts
    from shared.knowledge.dumps import read_triples

    files: list[BinaryIO] = []

    def triples() -> Iterator[Triple | None]:
        number = 0
        for number, triple in enumerate(read_triples(path, files.append), 1):
            if number % _SHOW_EVERY == 0:
                show(number, files[0].tell() / max(path.stat().st_size, 1))
            yield triple
        show(number, None)

    counts = write_facts(triples(), target)
    if not counts["facts"]:
        raise InputError(
            f"{path} has no fact that joins two entities, among its {counts['statements']:,} "
            "statements. Give TSV triples, N-Triples, Turtle or Wikidata's JSON dump."
        )
    return counts


def find_knowledge(database: Database, given: str, show: ShowImport) -> KnowledgeSource:
    """`given` is an imported name, or a file, which is imported on first use."""
    store, known = ArtifactStore(database), read_sources(database, KNOWLEDGE)
    named = {source.name: source for source in known if not source.scope}
    if found := named.get(given.lower()):
        return _opened(found, store)
    path = DEMO_FACTS if given.lower() == "demo" else Path(given).expanduser()
    if not path.is_file():
        raise InputError(
            f"--kg-source {given!r} is neither a file nor an imported graph "
            f"({', '.join(named) or 'there is none'}). See `recli kg import --help`."
        )
    digest = file_digest(path)
    for source in known:
        if source.scope == digest:
            with suppress(DamagedArtifact):
                return _opened(source, store)
    return _opened(import_knowledge(database, path, path.name.lower(), show, digest), store)


def _opened(source: Source, store: ArtifactStore) -> KnowledgeSource:
    graph = store.read(artifact := str(source.artifact))
    return KnowledgeSource(source.name, artifact, Names(graph), graph.meta["properties"])
