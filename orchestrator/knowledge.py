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
from shared.store.artifacts import ArtifactStore, DamagedArtifact
from shared.store.database import Database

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
                f"{self.names[len(self.names) // 2].decode()!r}. Use the same ids in both."
            )


def import_knowledge(
    database: Database, path: Path, name: str, show: ShowImport, digest: str = ""
) -> Source:
    """`digest` is for a file that a grid named, which is found again by its contents."""
    from shared.knowledge.compact import write_facts
    from shared.knowledge.dumps import read_triples

    files: list[BinaryIO] = []
    counts: dict[str, int] = {}

    def triples() -> Iterator[Triple | None]:
        number = 0
        for number, triple in enumerate(read_triples(path, files.append), 1):
            if number % _SHOW_EVERY == 0:
                show(number, files[0].tell() / max(path.stat().st_size, 1))
            yield triple
        show(number, None)

    def write(target: Path) -> None:
        counts.update(write_facts(triples(), target))
        if not counts["facts"]:
            raise InputError(
                f"{path} has no fact that joins two entities, among its {counts['statements']:,} "
                "statements. Give TSV triples, N-Triples, Turtle or Wikidata's JSON dump."
            )

    artifact = ArtifactStore(database).put("knowledge", write)
    source = Source(KNOWLEDGE, name, path.name, counts, digest, artifact)
    register(database, source)
    return source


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
