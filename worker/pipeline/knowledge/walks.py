"""The walks of RDF2Vec Light (Portisch, Hladik and Paulheim 2020), many at once."""

import numpy as np

from recli.worker.pipeline.knowledge.facts import IN, OUT, Facts

NOTHING = -1


def walk(facts: Facts, starts: np.ndarray, depth: int, random: np.random.Generator) -> np.ndarray:
    """A row for each start, of entities and of properties, which are numbered after the entities.

    Each hop is drawn evenly from the edges into the walk's first entity and out of its last.
    A walk that has neither stops early, and its row ends in `NOTHING`.
    """
    tokens = np.full((len(starts), 4 * depth + 1), NOTHING)
    tokens[:, 2 * depth] = starts
    front, back = np.full((2, len(starts)), 2 * depth)
    going = np.arange(len(starts))
    for _ in range(depth):
        rows = 2 * tokens[going, front[going]] + IN, 2 * tokens[going, back[going]] + OUT
        first_in, first_out = map(facts.start, rows)
        incoming = facts.start(rows[0] + 1) - first_in
        choices = incoming + facts.start(rows[1] + 1) - first_out
        drawn = random.integers(np.maximum(choices, 1))
        backwards = drawn < incoming
        edges = np.where(backwards, first_in + drawn, first_out + drawn - incoming)
        going, backwards, edges = (values[choices > 0] for values in (going, backwards, edges))
        neighbour, property = facts.follow(edges)
        end, step = np.where(backwards, front[going], back[going]), np.where(backwards, -1, 1)
        tokens[going, end + step] = facts.entities + property.astype(np.int64)
        tokens[going, end + 2 * step] = neighbour
        front[going] -= 2 * backwards
        back[going] += 2 * ~backwards
    return np.take_along_axis(tokens, front[:, None] + np.arange(2 * depth + 1), axis=1)
