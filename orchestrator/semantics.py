"""Where each semantic graph's edges come from, and importing another parser's output."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.encoding import ENCODING
from orchestrator.sources import PARSER, PARSES, Source, register
from shared.catalog import GRAPHS, SEMANTIC_GRAPHS
from shared.datasets.dataset import Dataset
from shared.datasets.text import storable
from shared.downloads.allennlp import PUBLIC_MODEL, encoder_of
from shared.errors import InputError, unknown
from shared.hashing import file_digest
from shared.semantics.alignment import Alignment, align
from shared.semantics.banks import read_bank
from shared.semantics.labeller import WEIGHTS
from shared.settings import Settings
from shared.store.arrays import read_artifact
from shared.store.artifacts import ArtifactStore
from shared.store.database import Database


@dataclass(frozen=True)
class SemanticSource:
    description: str
    identity: str  # all that decides its edges, besides the sentences and their features
    payload: dict[str, Any]  # for its jobs. `method` is parser, import or allennlp
    features: dict[str, Any] | None = None  # a parser's `encoder` and `layers`


@dataclass(frozen=True)
class SemanticSources:
    registered: Sequence[Source]
    scope: str  # the hash of the sentences to parse
    settings: Settings
    srl: str = "builtin"
    srl_archive: str | None = None

    def available(self) -> list[str]:
        return [name for name in SEMANTIC_GRAPHS if name == "sem" or self._registered(name)]

    def of(self, name: str) -> SemanticSource:
        if name == "sem":
            return self._allennlp() if self.srl == "allennlp" or self.srl_archive else _built_in()
        if found := self._registered(name):
            method = "import" if found.kind == PARSES else "parser"
            payload = {"method": method, "upload": found.artifact}
            features = found.details if found.kind == PARSER else None
            return SemanticSource(found.description, str(found.artifact), payload, features)
        names = [source.name for source in self.registered if source.kind in (PARSES, PARSER)]
        if name not in (*SEMANTIC_GRAPHS, *names):
            raise unknown("graph", name, dict.fromkeys([*GRAPHS, *SEMANTIC_GRAPHS, *names]))
        elsewhere = " Its imported parses are for other sentences." if name in names else ""
        raise InputError(
            f"The graph {name} has no source.{elsewhere} Either import a parser's output:\n"
            "  recli parses export --dataset DATASET > sentences.txt\n"
            f"  recli parses import PARSED_FILE --dataset DATASET --graph {name}\n"
            "or train the built-in parser on a graph bank, for use on any dataset:\n"
            f"  recli train-parser BANK_FILE --graph {name}"
        )

    def _registered(self, name: str) -> Source | None:
        """Parses that were imported for these sentences come before a trained parser."""
        by_key = {(s.kind, s.name, s.scope): s for s in self.registered}
        return by_key.get((PARSES, name, self.scope)) or by_key.get((PARSER, name, ""))

    def _allennlp(self) -> SemanticSource:
        if self.srl_archive is None:
            payload = {"method": "allennlp", "archive": None, "digest": None}
            return SemanticSource("AllenNLP's public model", PUBLIC_MODEL.url, payload)
        path = Path(self.srl_archive).expanduser().absolute()
        encoder_of(path, self.settings)  # refuses any other file before a job is queued
        digest = file_digest(path)
        given = {"method": "allennlp", "archive": str(path), "digest": digest}
        return SemanticSource(f"AllenNLP with {path.name}", digest, given)


def _built_in() -> SemanticSource:
    features = read_artifact(WEIGHTS).meta["features"] | ENCODING
    payload = {"method": "parser"}
    return SemanticSource("the built-in labeller", file_digest(WEIGHTS), payload, features)


def import_parses(
    database: Database,
    files: Sequence[Path],
    dataset: Dataset,
    name: str,
    skip_unaligned: bool,
    encoding: str | None = None,
) -> Alignment:
    parses = [parsed for file in files for parsed in read_bank(file, name, encoding)]
    alignment = align(parses, (example.sentence for example in dataset.corpus))
    if not (skip_unaligned and alignment.edges):
        alignment.refuse_misfits()
    if not alignment.edges:
        raise InputError(f"{files[0]} has no parse of any sentence of {dataset.name}.")
    artifact = ArtifactStore(database).put_arrays("parses", {}, alignment.edges)
    description = storable(f"{', '.join(file.name for file in files)}, imported for {dataset.name}")
    register(database, Source(PARSES, name, description, {}, dataset.sentences_hash, artifact))
    return alignment
