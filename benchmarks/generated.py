"""Random knowledge graphs with Wikidata's shape: a few facts an entity, and some huge hubs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

_AT_ONCE = 500_000
_FACTS_PER_ENTITY, _PROPERTIES = 8, 1500
_LINES = {
    ".tsv": "Q{}\tP{}\tQ{}\n",
    ".nt": "<{0}entity/Q{{}}> <{0}prop/direct/P{{}}> <{0}entity/Q{{}}> .\n".format(
        "http://www.wikidata.org/"
    ),
}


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
