"""What a model extracts from annotated documents, in the shape of their own annotations."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from recli.shared.datasets.annotated.document import Document, Entity, Relation
from recli.shared.datasets.annotated.matching import relation_matches
from recli.shared.site import Site
from recli.worker.extraction.extractor import Extractor
from recli.worker.extraction.parts import Triple, span_of
from recli.worker.extraction.run import own_finder
from recli.worker.inference.classifier import Ensemble


def extracted(extractor: Extractor, documents: Sequence[Document]) -> list[Document]:
    return [
        Document(own.document, own.text, own.entities, list(map(_relation, own.triples)))
        for own in extractor.whole(documents)
    ]


def strict_score(site: Site, folder: Path, gold: Sequence[Document]) -> float:
    """Of an exported model with its own tagger."""
    model, plain = Ensemble(folder, site), [replace(own, entities=()) for own in gold]
    return relation_matches(gold, extracted(Extractor(model, own_finder(model), 0.0), plain)).f1


def _relation(triple: Triple) -> Relation:
    subject, object = (
        Entity(*span_of(triple, role), triple[f"{role}_type"]) for role in ("subject", "object")
    )
    return Relation(subject, object, triple["predicted"])
