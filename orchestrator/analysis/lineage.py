"""A final run, and the jobs that made its inputs."""

from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from recli.orchestrator.queue.lookup import find_job, find_recipe
from recli.orchestrator.queue.strict_scores import strict_job_of
from recli.shared.errors import InputError
from recli.shared.specs.jobs import (
    EdgesJob,
    EncodeJob,
    FinalJob,
    GraphJob,
    JobSpec,
    LinkJob,
    ParseJob,
    StrictJob,
)
from recli.shared.specs.pipeline import GraphSpec, KnowledgeSpec, PipelineSpec
from recli.shared.specs.recipe import Recipe
from recli.shared.states import JobState, RunKind, RunState
from recli.shared.store.database import Database
from recli.shared.store.records import CellRecord, GridRecord, JobRecord, RunRecord
from recli.shared.store.tables import cell, grid_job, job, run


@dataclass(frozen=True)
class Lineage:
    grid: GridRecord
    cell: CellRecord
    run: RunRecord
    job: JobRecord  # the run's
    recipe: Recipe
    database: Database

    def spec[S: JobSpec](self, key: str, kind: type[S]) -> S:
        return find_job(self.database, key).spec_as(kind)

    @cached_property
    def graph_job(self) -> GraphJob:
        return self.spec(self.recipe.graph, GraphJob)

    @cached_property
    def strict_job(self) -> JobRecord | None:
        """The one that scores its run end to end in its grid, if that has taggers."""
        with self.database.read() as connection:
            return strict_job_of(connection, self.grid.id, self.job.id)

    @cached_property
    def tagger_job(self) -> JobRecord | None:
        """The tagger that its strict score was taken with."""
        if not self.strict_job:
            return None
        tagger = find_job(self.database, self.strict_job.spec_as(StrictJob).tagger)
        if tagger.state != JobState.DONE:
            name = self.grid.name
            raise InputError(f"The tagger of {name} has not ended. See `recli status {name}`.")
        return tagger

    def pipeline(self) -> PipelineSpec:
        """The steps that its jobs ran on shards."""
        built, semantic, knowledge = self.graph_job, {}, None
        for name, keys in built.semantic.items():
            edges = self.spec(keys[0], EdgesJob)
            semantic[name] = edges.source
            for key in edges.features:  # that job has the encoder's latest place
                semantic[name] = edges.source.changed(features=self.spec(key, EncodeJob).features)
        if nodes := built.knowledge:
            link = self.spec(nodes.links, LinkJob)
            knowledge = KnowledgeSpec(wordnet=bool(link.wordnet), hops=link.hops * nodes.paths)
        return PipelineSpec(
            **built.model_dump(include={*GraphSpec.model_fields}),
            parser=self.spec(built.parses[0], ParseJob).parser,
            features=self.spec(self.recipe.features[0], EncodeJob).features,
            semantic=semantic,
            knowledge=knowledge,
        )


def lineage(database: Database, preferred: GridRecord, run_id: int | None = None) -> Lineage:
    """By default, of the best run on dev, of the grid's best cell on dev.

    Several grids can share a run. It is described as one of `preferred`, if it is that.
    """
    best = sa.select(cell.c.best_run_id).where(cell.c.grid_id == preferred.id, cell.c.seeds > 0)
    with database.read() as connection:
        run_id = run_id or connection.scalar(best.order_by(cell.c.dev_mean.desc(), cell.c.id))
        if run_id is None:
            name = preferred.name
            raise InputError(f"{name} has no final run yet. See `recli status {name}`.")
        link = connection.execute(
            sa.select(grid_job)
            .select_from(grid_job.join(job).join(run))
            .where(run.c.id == run_id, run.c.kind == RunKind.FINAL)
            .where(run.c.state == RunState.COMPLETE)
            .order_by(grid_job.c.grid_id != preferred.id)
        ).first()
        if link is None:
            raise InputError(
                f"Run {run_id} is not a complete final run. List the best ones: "
                'recli sql "SELECT cell_id, graph, best_run_id FROM results"'
            )
        final = JobRecord.one(connection, id=link.job_id)
        own = (
            GridRecord.one(connection, id=link.grid_id),
            CellRecord.one(connection, id=link.cell_id),
        )
        trained = RunRecord.one(connection, id=run_id)
    recipe = find_recipe(database, final.spec_as(FinalJob).recipe)
    return Lineage(*own, trained, final, recipe, database)
