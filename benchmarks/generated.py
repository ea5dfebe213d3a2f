"""Random semantic roles, and random knowledge graphs with Wikidata's shape."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from recli.worker.inputs.graph import Graph
from recli.worker.inputs.parses import Parses
from recli.worker.inputs.ragged import select

_AT_ONCE = 500_000
_ROLES = 30
_FACTS_PER_ENTITY, _PROPERTIES = 8, 1500
_LINES = {
    ".tsv": "Q{}\tP{}\tQ{}\n",
    ".nt": "<{0}entity/Q{{}}> <{0}prop/direct/P{{}}> <{0}entity/Q{{}}> .\n".format(
        "http://www.wikidata.org/"
    ),
}


def random_roles(parses: Parses, random: np.random.Generator) -> Graph:
    """Two predicates in each sentence, each with a role for about half of its tokens."""
    sentences = np.arange(len(parses.spans)).repeat(2)
    tokens, predicate = select(parses.offsets, sentences)
    heads = random.integers(parses.offsets[sentences], parses.offsets[sentences + 1])[predicate]
    kinds = (_ROLES ** random.random(len(tokens))).astype(int)
    edges = np.stack([heads, tokens, kinds])[:, random.random(len(tokens)) < 0.5]
    return Graph(edges.astype(np.int32), tuple(f"r{kind}" for kind in range(_ROLES)))


def random_facts(count: int) -> Iterator[np.ndarray]:
    """Rows of head, property and tail. Tails and properties follow Zipf's law."""
    random, entities = np.random.default_rng(0), count // _FACTS_PER_ENTITY
    for start in range(0, count, _AT_ONCE):
        size = min(_AT_ONCE, count - start)
        property, tail = (
            (most ** random.random(size)).astype(int) for most in (_PROPERTIES, entities)
        )
        yield np.stack([random.integers(1, entities + 1, size), property, tail], 1)


def write_random_facts(path: Path, count: int) -> Path:
    with path.open("w") as file:
        for facts in random_facts(count):
            file.writelines(map(_LINES[path.suffix].format, *facts.T.tolist()))
    return path
