"""Finding entities by name in a stored graph, without reading all of its names."""

from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

from recli.shared.arrays import Artifact

MISSING = -1


class Names:
    def __init__(self, graph: Artifact) -> None:
        self._bytes = memoryview(graph.arrays["names"])
        self._offsets = graph.arrays["name_offsets"]

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, entity: int) -> bytes:
        return bytes(self._bytes[self._offsets[entity] : self._offsets[entity + 1]])

    def text(self, entity: int) -> str:
        return self[entity].decode()

    def number(self, name: str) -> int:
        place = bisect_left(self, name.encode())
        return place if place < len(self) and self[place] == name.encode() else MISSING

    def numbers(self, names: Iterable[str]) -> np.ndarray:
        names = list(names)
        found = {name: self.number(name) for name in set(names)}
        return np.array([found[name] for name in names], dtype=np.int64)
