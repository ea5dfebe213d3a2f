"""Importing a knowledge graph, and finding the one that a grid names."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from recli.orchestrator.sources.named import KNOWLEDGE, Source, read_sources, register
from recli.shared.arrays import Artifact, read_artifact
from recli.shared.datasets.dataset import DEMO_FACTS, Dataset
from recli.shared.errors import InputError
from recli.shared.hashing import content_key, file_digest
from recli.shared.knowledge.delimited import USUAL_FACTS, FactsReading, Triple
from recli.shared.knowledge.lookup import MISSING, Names
from recli.shared.knowledge.names import restates
from recli.shared.site import Site
from recli.shared.store.artifacts import ArtifactStore, DamagedArtifact
from recli.shared.store.backends import Folder
from recli.shared.store.database import Database
from recli.shared.store.schema import open_database
from recli.shared.text import storable

# Is given the statements so far, and the share of the file that is read; `None` once all of it is.
ShowImport = Callable[[int, float | None], None]
_SHOW_EVERY = 100_000
_READER_VERSION = 2  # raise it when the same file gives other facts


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
        known = sum(self.names.number(name) != MISSING for name in ids)
        # Read in the wrong order, a fact would make the label a neighbour of the subject.
        misplaced = [
            name
            for name in self.properties  # entities and properties are often numbered alike
            if name in ids and not name.isdecimal() and self.names.number(name) == MISSING
        ]
        if len(misplaced) > known / 10:
            raise InputError(
                f"{self.name} has the entity {misplaced[0]!r} as a property. If its columns are "
                "in another order, name them in a header, such as: head, tail, property."
            )
        if not known:
            raise InputError(
                f"None of the {len(ids):,} entity ids of {dataset.name} is in {self.name}. The "
                f"dataset's look like {next(iter(ids))!r}, and the graph's like "
                f"{self.names.text(len(self.names) // 2)!r}. Use the same ids in both."
            )


def import_knowledge(
    database: Database,
    path: Path,
    name: str,
    show: ShowImport,
    reading: FactsReading = USUAL_FACTS,
    digest: str = "",
) -> Source:
    """`digest` is for a file that a grid named, which is found again by its contents."""
    counts: dict[str, int] = {}
    store = ArtifactStore(database)
    artifact = store.put(
        "knowledge", lambda target: counts.update(_convert(path, target, show, reading))
    )
    source = Source(KNOWLEDGE, name, storable(path.name), counts, digest, artifact)
    register(database, source)
    return source


def open_knowledge(given: str, site: Site, show: ShowImport, encoding: str | None) -> Artifact:
    """For an exported model. A file needs no database: its compact form goes into the cache."""
    if not (path := Path(given).expanduser()).is_file():
        database = open_database(site)
        return ArtifactStore(database).read(find_knowledge(database, given, show).artifact)
    cache = Folder(site.cache / "data" / "knowledge")
    name = f"{_digest(path, encoding)}.safetensors"
    if not (cache.path / name).exists():
        with cache.scratch() as partial:
            _convert(path, partial, show, FactsReading(encoding))
            cache.adopt(partial, name)
    return read_artifact(cache.path / name)


def _digest(path: Path, encoding: str | None) -> str:
    return content_key(_READER_VERSION, file_digest(path), encoding)


def _convert(path: Path, target: Path, show: ShowImport, reading: FactsReading) -> dict[str, int]:
    from recli.shared.knowledge.compact import write_facts
    from recli.shared.knowledge.dumps import read_triples

    files: list[BinaryIO] = []

    def triples() -> Iterator[Triple | None]:
        number = 0
        for number, triple in enumerate(read_triples(path, reading, files.append), 1):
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


def find_knowledge(
    database: Database, given: str, show: ShowImport, encoding: str | None = None
) -> KnowledgeSource:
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
    reading = FactsReading(None if path == DEMO_FACTS else encoding)
    digest = _digest(path, reading.encoding)
    for source in known:
        if source.scope == digest:
            with suppress(DamagedArtifact):
                return _opened(source, store)
    name = storable(path.name).lower()
    return _opened(import_knowledge(database, path, name, show, reading, digest), store)


def _opened(source: Source, store: ArtifactStore) -> KnowledgeSource:
    graph = store.read(artifact := str(source.artifact))
    if restating := next(filter(restates, graph.meta["properties"]), None):
        raise InputError(
            f"{source.name} has the property {restating}, which can carry a hidden fact back in. "
            "Run its `recli kg import` again, which leaves that out."
        )
    return KnowledgeSource(source.name, artifact, Names(graph), graph.meta["properties"])
