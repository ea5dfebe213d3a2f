"""Work that has been planned, and is not yet stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from orchestrator.defaults import Params
from orchestrator.recipe import Recipe
from shared.datasets.example import Example
from shared.hashing import content_key
from shared.versions import STAGE_VERSIONS


@dataclass(frozen=True)
class PlannedJob:
    key: str  # a hash of all that decides its output
    kind: str
    title: str
    payload: dict[str, Any]
    needs: list[str]
    cost: float  # a guess at its seconds on one core; the time left is calibrated from it
    cost_class: str
    queue: str = "parse"
    rank: int = 0  # within a queue, lower ranks go first

    @property
    def turn(self) -> tuple[int, float]:
        """Long trainings go first, so that the grid ends on short ones and its slots together."""
        return self.rank, -self.cost if self.queue == "train" else 0


class Jobs(dict[str, PlannedJob]):
    """By key, so that a job which several cells need is planned once."""

    def add(
        self,
        kind: str,
        title: str,
        payload: dict[str, Any],
        needs: list[str],
        cost: float,
        variant: str = "",
        identity: object = None,
        queue: str = "parse",
    ) -> str:
        """`identity` stands in for a payload that holds more, or less, than decides the output."""
        key = content_key(kind, STAGE_VERSIONS[kind], identity or payload)
        cost_class = f"{kind} {variant}".strip()
        self.setdefault(key, PlannedJob(key, kind, title, payload, needs, cost, cost_class, queue))
        return key


@dataclass(frozen=True)
class PlannedCell:
    model: str
    graph: str
    features: str
    kg: str
    varied: Params
    recipe: Recipe
    graph_job: str
    audit_job: str | None = None
    jobs: list[PlannedJob] = field(default_factory=list)

    @property
    def name(self) -> str:
        return cell_name(vars(self))


def cell_name(cell: Mapping[Any, Any]) -> str:
    """Without the usual model and the usual knowledge graph."""
    settings = [f"{key}={str(value).lower()}" for key, value in sorted(cell["varied"].items())]
    usual = {"model": "gnn", "graph": "", "features": "", "kg": "none"}
    return " ".join([cell[axis] for axis, value in usual.items() if cell[axis] != value] + settings)


@dataclass(frozen=True)
class Work:
    """What is stored as a grid. The training of a parser is one with no cells."""

    name: str | None
    columns: dict[str, Any]  # of its row
    examples: Sequence[Example]
    preparation: list[PlannedJob]
    cells: list[PlannedCell]

    @cached_property
    def jobs(self) -> list[PlannedJob]:
        return self.preparation + [job for cell in self.cells for job in cell.jobs]

    @cached_property
    def key(self) -> str:
        """Equal for plans that ask for the same work, in whatever order or spelling."""
        skipped = [self.columns["skipped"]] if self.columns.get("skipped") else []
        return content_key(sorted(job.key for job in self.jobs), *skipped)
