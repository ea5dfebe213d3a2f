"""Token vectors that stay memory-mapped, in the shards they were computed in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from recli.worker.inputs.devices import upload
from recli.worker.inputs.ragged import offsets_of, owner_of


@dataclass(frozen=True)
class TokenVectors:
    """Token `i` has the vector `vectors[rows[i]]`, so that repeated text is stored once."""

    vectors: np.ndarray
    rows: np.ndarray


class FeatureTable:
    def __init__(self, shards: Sequence[TokenVectors], device: torch.device) -> None:
        self.width = shards[0].vectors.shape[1]
        self.device = device
        self._shards = [np.asarray(shard.vectors, np.float32) for shard in shards]
        self._starts = offsets_of([len(vectors) for vectors in self._shards])
        self._rows = np.concatenate(
            [shard.rows + start for shard, start in zip(shards, self._starts, strict=False)]
        )
        self._resident = self._upload() if self._fits_on_gpu() else None

    def gather(self, tokens: np.ndarray) -> Tensor:
        rows = self._rows[tokens]
        if self._resident is not None:
            return self._resident.index_select(0, upload(rows, self.device))
        shard_of = owner_of(self._starts, rows)
        result = np.empty((len(rows), self.width), dtype=np.float32)
        rows -= self._starts[shard_of]
        # An example's tokens share a shard. Unless `take` may clip, it copies through a buffer.
        for start, end in pairwise(np.flatnonzero(np.diff(shard_of, prepend=-1, append=-1))):
            self._shards[shard_of[start]].take(rows[start:end], 0, result[start:end], "clip")
        return upload(result, self.device)

    def _fits_on_gpu(self) -> bool:
        """Other slots share the device, so one run takes at most a quarter of what is free."""
        size = sum(vectors.nbytes for vectors in self._shards)
        return self.device.type == "cuda" and 4 * size < torch.cuda.mem_get_info(self.device)[0]

    def _upload(self) -> Tensor:
        table = torch.empty(int(self._starts[-1]), self.width, device=self.device)
        for start, vectors in zip(self._starts.tolist(), self._shards, strict=False):
            table[start : start + len(vectors)] = torch.tensor(vectors)
        return table
