"""The part of a knowledge graph that an exported model carries."""

from pathlib import Path

import numpy as np

from recli.shared.arrays import Artifact, read_artifact, write_artifact
from recli.shared.knowledge.compact import write_facts
from recli.shared.knowledge.lookup import MISSING, Names
from recli.worker.pipeline.knowledge.facts import Facts
from recli.worker.pipeline.knowledge.new_vectors import describe, fit

MOST_EDGES = 500  # of one entity. A hub keeps these, and those to other entities with vectors.
_MOST_TO_LEARN_FROM = 20_000


def write_knowledge(folder: Path, graph: Artifact, links: Artifact, vectors: np.ndarray) -> None:
    """The facts of the entities that have vectors, without those that training had hidden."""
    names, pairs, entities = Names(graph), links.arrays["pairs"], links.arrays["entities"]
    facts, found = Facts(graph, pairs), [np.empty((3, 0), dtype=np.int64)]
    for entity in entities.tolist():
        found.append(own := facts.around(entity, MOST_EDGES))
        if own.shape[1] == MOST_EDGES:
            found.append(facts.between(entity, entities[facts.are_joined(entity, entities)]))
    kept = np.unique(np.hstack(found), axis=1)
    triples = ((names.text(h), facts.properties[p], names.text(t)) for h, p, t in kept.T.tolist())
    write_facts(triples, folder / "facts.safetensors")

    sample = slice(None, None, len(entities) // _MOST_TO_LEARN_FROM + 1)
    descriptions = [
        describe(entity, facts.around(entity, MOST_EDGES), entities, vectors, len(facts.properties))
        for entity in entities[sample].tolist()
    ]
    carried = np.unique(kept[::2])  # both graphs number their entities in the order of their names
    known = np.unique(pairs[(pairs != MISSING).all(1)], axis=0).tolist()
    arrays = {
        "vectors": vectors,
        "weights": facts.weight(carried),
        "map": fit(descriptions, vectors[sample]),
    }
    meta = {
        "entities": [names.text(entity) for entity in entities.tolist()],
        "properties": facts.properties,
        "pairs": [[names.text(one), names.text(other)] for one, other in known],
    }
    write_artifact(folder / "vectors.safetensors", arrays, meta)


def read_knowledge(folder: Path) -> tuple[Artifact, Artifact]:
    """The facts, whose entities weigh what they did in the whole graph, and the vectors."""
    graph, vectors = (
        read_artifact(folder / f"{name}.safetensors") for name in ("facts", "vectors")
    )
    return Artifact(graph.arrays | {"weights": vectors.arrays["weights"]}, graph.meta), vectors
