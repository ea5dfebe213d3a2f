"""A semantic graph's edges, from whichever source it has."""

from collections.abc import Mapping
from typing import Any

from shared.semantics.labeller import WEIGHTS
from shared.settings import Settings
from shared.store.arrays import Artifact, read_artifact
from shared.store.artifacts import ArtifactStore
from worker.graphs.parses import Parses
from worker.graphs.semantic import SemanticEdges, imported_edges
from worker.parsing.allennlp_labeller import label_with_allennlp
from worker.parsing.edge_parser import find_edges, load_parser
from worker.training.features import FeatureTable


def stored_source(source: Mapping[str, Any], store: ArtifactStore) -> Artifact:
    """A source's weights or imported parses."""
    return store.read(source["upload"]) if "upload" in source else read_artifact(WEIGHTS)


def semantic_edges(
    source: Mapping[str, Any],
    stored: Artifact | None,
    parses: Parses,
    features: FeatureTable | None,
    settings: Settings,
) -> SemanticEdges:
    """`source` is a `SemanticSource`'s payload. Only a parser needs `features`."""
    if source["method"] == "allennlp" or stored is None:
        return label_with_allennlp(parses, settings, source["archive"], source["digest"])
    if features is None:
        return imported_edges(parses, stored.meta)
    graph = find_edges(*load_parser(stored, features.device), features, parses.offsets)
    return SemanticEdges(graph, len(parses.words))
