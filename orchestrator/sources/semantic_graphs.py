"""Where each semantic graph's edges come from, and importing another parser's output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from recli.orchestrator.sources.features import ENCODING
from recli.orchestrator.sources.named import PARSER, PARSES, Source, read_sources, register
from recli.shared.arrays import read_artifact
from recli.shared.datasets.dataset import Dataset
from recli.shared.datasets.example import Sentence
from recli.shared.downloads.allennlp import encoder_of
from recli.shared.downloads.parsers import resolve_parser
from recli.shared.errors import InputError, unknown
from recli.shared.hashing import file_digest
from recli.shared.names import canonical_graph, semantic_parts
from recli.shared.registry import GRAPHS, SEMANTIC_GRAPHS
from recli.shared.semantics.alignment import Alignment, align
from recli.shared.semantics.banks import read_bank
from recli.shared.site import Site
from recli.shared.specs.grid import GridSpec
from recli.shared.specs.pipeline import LABELLER, AllenNLP, Encoding, PipelineSpec, StoredEdges
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.store.database import Database
from recli.shared.text import storable


class SemanticSource(NamedTuple):
    description: str
    spec: StoredEdges | AllenNLP


@dataclass(frozen=True)
class SemanticSources:
    registered: Sequence[Source]
    scope: str  # the hash of the sentences to parse
    site: Site
    srl: str = "builtin"
    srl_archive: str | None = None

    def available(self) -> list[str]:
        return [name for name in SEMANTIC_GRAPHS if name == "sem" or self._registered(name)]

    def check_distinct(self, graph: str) -> None:
        for part in graph.split("+"):
            if self._registered(part) and (owners := GRAPHS.owners(part)):
                raise InputError(
                    f"{part} is both a graph of the plug-in {min(owners)} and a name of your own. "
                    f"Uninstall the plug-in, or run `recli parses remove {part}`."
                )

    def of(self, name: str) -> SemanticSource:
        if name == "sem":
            return self._allennlp() if self.srl == "allennlp" or self.srl_archive else _built_in()
        if found := self._registered(name):
            features = Encoding(**found.details) if found.kind == PARSER else None
            method: Any = "parser" if features else "import"
            spec = StoredEdges(method=method, file=found.artifact, features=features)
            return SemanticSource(found.description, spec)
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

    def of_sentence(self, name: str, sentence: Sentence, store: ArtifactStore) -> SemanticSource:
        """As for the dataset that the sentence was imported with, if there is one."""
        imports = (s for s in self.registered if (s.kind, s.name) == (PARSES, name))
        scopes = (s.scope for s in imports if sentence.letters in store.read(str(s.artifact)).meta)
        return replace(self, scope=next(scopes, "")).of(name)

    def _registered(self, name: str) -> Source | None:
        """Parses that were imported for these sentences come before a trained parser."""
        by_key = {(s.kind, s.name, s.scope): s for s in self.registered}
        return by_key.get((PARSES, name, self.scope)) or by_key.get((PARSER, name, ""))

    def _allennlp(self) -> SemanticSource:
        if self.srl_archive is None:
            public = AllenNLP(method="allennlp", archive=None, digest=None)
            return SemanticSource("AllenNLP's public model", public)
        path = Path(self.srl_archive).expanduser().absolute()
        encoder_of(path, self.site)  # refuses any other file before a job is queued
        own = AllenNLP(method="allennlp", archive=str(path), digest=file_digest(path))
        return SemanticSource(f"AllenNLP with {path.name}", own)


def pipeline_for(
    database: Database, sentence: Sentence, graph: str, prune: int | None, choices: GridSpec
) -> PipelineSpec:
    """That which builds one sentence's graph, with the parser and the labeller of `choices`."""
    graph, store, srl = canonical_graph(graph), ArtifactStore(database), choices.srl
    sources = SemanticSources(read_sources(database), "", database.site, srl, choices.srl_archive)
    semantic = {n: sources.of_sentence(n, sentence, store).spec for n in semantic_parts(graph)}
    own: dict[str, Any] = {
        "parser": resolve_parser(choices.parser),
        "features": None,
        "knowledge": None,
    }
    return PipelineSpec(graph=graph, prune=prune, entities="distinct", semantic=semantic, **own)


def _built_in() -> SemanticSource:
    features = Encoding(**read_artifact(LABELLER).meta["features"] | ENCODING)
    spec = StoredEdges(method="parser", file=None, features=features)
    return SemanticSource("the built-in labeller", spec)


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
