"""What the frozen layers make of the train examples, which is the same in every epoch."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from recli.shared.specs.finetune import REMEMBERED_MEGABYTES
from recli.worker.models.finetune.marking import Passes


class Remembered:
    """A function from passes to their pieces' vectors. It keeps some passes', in bfloat16."""

    def __init__(self, compute: Callable[[Passes], Tensor]) -> None:
        self._compute = compute
        self._states: dict[bytes, Tensor] = {}
        self._room = REMEMBERED_MEGABYTES * 1e6

    def add(self, passes: Passes) -> bool:
        """Whether there is room for more."""
        if new := self._compute_unknown(passes, _keys(passes)):
            self._states |= {key: states.bfloat16() for key, states in new.items()}
            self._room -= sum(self._states[key].nbytes for key in new)
        return self._room > 0

    def __len__(self) -> int:
        return len(self._states)

    def __call__(self, passes: Passes) -> Tensor:
        new = self._compute_unknown(passes, keys := _keys(passes))
        return torch.cat([new[key] if key in new else self._states[key].float() for key in keys])

    def _compute_unknown(self, passes: Passes, keys: list[bytes]) -> dict[bytes, Tensor]:
        unknown = {key: number for number, key in enumerate(keys) if key not in self._states}
        if not unknown:
            return {}
        some = passes.only(np.array(list(unknown.values())))
        return dict(zip(unknown, self._compute(some).split(some.lengths.tolist()), strict=True))


def _keys(passes: Passes) -> list[bytes]:
    return [ids.tobytes() for ids in np.split(passes.ids, passes.offsets[1:-1])]
