"""What the training jobs of one cell have in common."""

import math
from functools import cached_property

from pydantic import Field

from recli.shared.hashing import content_key
from recli.shared.specs.pipeline import Spec
from recli.shared.specs.settings import Dimension, Params, Range, Value


class Recipe(Spec):
    version: int
    model: str
    dataset_hash: str
    metric: str
    negative_label: str | None
    graph: str  # the key of the job that builds it
    features: list[str]  # the keys of the jobs that encode its shards, in order
    fixed: Params
    space: dict[str, Dimension]
    starts: list[Params]  # values for `space` that the first trials take
    plugins: tuple[str, ...] = Field(default=(), exclude_if=lambda plugins: not plugins)
    fold: int | None = Field(default=None, exclude_if=lambda fold: fold is None)  # from 1
    skips_types: bool = Field(default=False, exclude_if=lambda skips: not skips)  # if annotated

    @cached_property
    def key(self) -> str:
        return content_key(self.model_dump())

    @property
    def study_name(self) -> str:
        return f"recli-{self.key[:16]}"

    @property
    def space_size(self) -> float:
        return math.prod(map(_size, self.space.values()))

    def run_key(self, params: Params, seed: int) -> str:
        """Equal for runs that train the same model, however their settings were chosen."""
        return content_key(self.model_dump(exclude={"fixed", "space", "starts"}), params, seed)


def nearest_in(dimension: Dimension, value: Value) -> Value:
    """A user's range may leave out a starting point's value."""
    if isinstance(dimension, Range):
        return type(value)(min(max(dimension.low, float(value)), dimension.high))
    if isinstance(value, bool | str):
        return value if value in dimension else dimension[0]
    return min(dimension, key=lambda choice: abs(float(choice) - value))


def _size(dimension: Dimension) -> float:
    if isinstance(dimension, list):
        return len(dimension)
    return dimension.high - dimension.low + 1 if isinstance(dimension.low, int) else math.inf
