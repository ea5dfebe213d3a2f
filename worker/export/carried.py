"""The part of a knowledge graph that an exported model carries."""

from pathlib import Path

import numpy as np

from shared.knowledge.compact import write_facts
from shared.knowledge.lookup import MISSING, Names
from shared.store.arrays import Artifact, read_artifact, write_artifact
from worker.knowledge.facts import Facts
from worker.knowledge.inference import describe, fit

MOST_EDGES = 500  # of one entity. A hub keeps these, and those to other entities with vectors.


def write_knowledge(folder: Path, graph: Artifact, links: Artifact, vectors: np.ndarray) -> None:
    """The facts of the entities that have vectors, without those that training had hidden."""
    names, pairs, entities = Names(graph), links.arrays["pairs"], links.arrays["entities"]
    facts, found = Facts(graph, pairs), [np.empty((3, 0), dtype=np.int64)]
    descriptions = []
    for entity in entities.tolist():
        own = facts.around(entity, MOST_EDGES)
        if own.shape[1] == MOST_EDGES:
            found.append(facts.between(entity, entities[facts.are_joined(entity, entities)]))
        found.append(own)
        descriptions.append(describe(entity, own, entities, vectors, len(facts.properties)))
    kept = np.unique(np.hstack(found), axis=1).T.tolist()
    triples = ((names.text(h), facts.properties[p], names.text(t)) for h, p, t in kept)
    write_facts(triples, folder / "facts.safetensors")

    # Both graphs number their entities in the order of their names.
    carried = np.unique([end for head, _, tail in kept for end in (head, tail)]).astype(np.int64)
    known = np.unique(pairs[(pairs != MISSING).all(1)], axis=0).tolist()
    arrays = {
        "vectors": vectors,
        "weights": facts.weight(carried),
        "map": fit(descriptions, vectors),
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
