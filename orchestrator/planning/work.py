"""Work that has been planned, and is not yet stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from recli.shared.datasets.annotated.excerpts import Excerpt
from recli.shared.datasets.example import Example
from recli.shared.hashing import content_key
from recli.shared.names import Axes
from recli.shared.specs.jobs import FinalJob, JobSpec, StrictJob, TrialJob
from recli.shared.specs.recipe import Recipe


@dataclass(frozen=True)
class PlannedCell(Axes):
    recipes: list[Recipe]  # one for each fold, or else one
    audit_job: str | None
    trials: list[TrialJob]
    finals: list[FinalJob]
    strict_scores: Sequence[StrictJob] = ()

    @property
    def recipe(self) -> Recipe:
        """All but `fold` is the same in each."""
        return self.recipes[0]

    @property
    def jobs(self) -> list[JobSpec]:
        return [*self.trials, *self.finals, *self.strict_scores]


@dataclass(frozen=True)
class Work:
    """What is stored as a grid. The training of a parser is one with no cells."""

    name: str | None
    columns: dict[str, Any]  # of its row
    examples: Sequence[Example]
    input_jobs: list[JobSpec]
    cells: list[PlannedCell]
    documents: Sequence[Excerpt] = field(default=(), kw_only=True)  # for its taggers
    corpus_hash: str = field(default="", kw_only=True)

    @cached_property
    def jobs(self) -> list[JobSpec]:
        return self.input_jobs + [job for cell in self.cells for job in cell.jobs]

    @cached_property
    def key(self) -> str:
        """Equal for plans that ask for the same work, in whatever order or spelling."""
        skipped = [self.columns["skipped"]] if self.columns.get("skipped") else []
        return content_key(sorted(job.key for job in self.jobs), *skipped)

    def in_turn(self) -> list[tuple[JobSpec, int | None]]:
        """Each job with the number of its cell, in the order in which to run them.

        A cell's trials run one after another, so that they can learn from each other. Long
        trainings go first, so that the grid ends on short ones and its slots together.
        """
        turns = [
            (turn, -job.outline().seconds, number, job)
            for number, cell in enumerate(self.cells)
            for turn, job in enumerate(cell.jobs)
        ]
        trainings = [(job, number) for *_, number, job in sorted(turns)]
        return [*((job, None) for job in self.input_jobs), *trainings]
