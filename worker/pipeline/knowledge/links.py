"""A dataset's entities in a knowledge graph, and the paths between them."""

from dataclasses import dataclass

import numpy as np

from recli.shared.knowledge.lookup import MISSING
from recli.worker.inputs.ragged import offsets_of, select
from recli.worker.pipeline.graphs.entity_nodes import FALLBACK, Knowledge
from recli.worker.pipeline.knowledge.facts import Facts
from recli.worker.pipeline.knowledge.paths import shortest_path


@dataclass(frozen=True)
class Links:
    entities: np.ndarray  # those that need a vector; entity `i` gets row `i + 1`
    knowledge: Knowledge


def link(facts: Facts, pairs: np.ndarray, most_hops: int) -> Links:
    """`most_hops` is 0 where no paths are wanted.

    An entity whose only edges are hidden counts as missing. Otherwise its being in the graph at
    all would show that it has a direct edge.
    """
    is_known = (pairs != MISSING) & (facts.degree(pairs.clip(min=0)) > 0)
    distinct, pair_of = np.unique(np.where(is_known, pairs, MISSING), axis=0, return_inverse=True)
    paths = [
        shortest_path(facts, start, end, most_hops) if most_hops and min(start, end) >= 0 else []
        for start, end in distinct.tolist()
    ]
    # An example's nodes are its subject's, its object's, and then the path's inner ones.
    nodes = [[*pair, *path[1:-1]] for pair, path in zip(distinct.tolist(), paths, strict=True)]
    flat = np.array([entity for own in nodes for entity in own], dtype=np.int64)
    entities = np.unique(flat[flat != MISSING])
    rows = np.where(flat == MISSING, FALLBACK, np.searchsorted(entities, flat) + 1)
    sizes = np.array([len(own) for own in nodes])

    edges, owner = _path_edges(facts, paths)
    chosen, example = select(offsets_of(np.bincount(owner, minlength=len(paths))), pair_of)
    knowledge = Knowledge(
        offsets_of(sizes[pair_of]),
        rows[select(offsets_of(sizes), pair_of)[0]],
        np.vstack([example, edges[:, chosen]]),
        tuple(facts.properties),
    )
    return Links(entities, knowledge)


def _path_edges(facts: Facts, paths: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Every fact between neighbours on a path, as head node, tail node and property, by path."""
    steps = []
    for number, path in enumerate(paths):
        nodes = [0, *range(2, len(path)), 1]
        for at in range(len(path) - 1):
            steps += [
                (number, path[a], path[b], nodes[a], nodes[b])
                for a, b in ((at, at + 1), (at + 1, at))
            ]
    owner, heads, tails, sources, targets = np.array(steps, dtype=np.int64).reshape(-1, 5).T
    property, step = facts.properties_from(heads, tails)
    return np.stack([sources[step], targets[step], property]), owner[step]
