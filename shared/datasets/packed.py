"""A long list of small tuples, in little more memory than their contents."""

import marshal
from array import array
from typing import Any


class Packed:
    """Python's own objects would take several times the size of the file that they came from."""

    def __init__(self) -> None:
        self._bytes, self._ends = bytearray(), array("q", [0])

    def append(self, item: Any) -> None:
        self._bytes += marshal.dumps(item)
        self._ends.append(len(self._bytes))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, number: int) -> Any:
        return marshal.loads(self._bytes[self._ends[number] : self._ends[number + 1]])
