"""Plans the trainings that an export asks for, as a grid that lasts until the export is written."""

from collections.abc import Sequence

from recli.orchestrator.planning.work import Work
from recli.orchestrator.queue.lookup import REFITS
from recli.shared.hashing import content_key
from recli.shared.resources import GpuGain
from recli.shared.specs.jobs import FinalJob, JobSpec, Outline, RefitJob, TaggerJob
from recli.shared.store.records import GridRecord, JobRecord, RunRecord


def refit_job(final: JobRecord, run: RunRecord, epochs: int) -> RefitJob:
    """With what the final run's job needed. Its inputs must be in the store."""
    spec = final.spec_as(FinalJob)
    return RefitJob(
        plugins=spec.plugins,
        recipe=spec.recipe,
        params=run.params,
        seed=run.seed,
        epochs=epochs,
        planned=_outline(final),
    )


def tagger_refit_job(done: JobRecord) -> TaggerJob:
    """It stops at the epoch that was best on dev."""
    own = {"refit_epochs": (done.report or {})["best_epoch"], "planned": _outline(done)}
    return TaggerJob.model_validate(done.payload | own)


def _outline(done: JobRecord) -> Outline:
    title = f"{done.title.partition(', fold ')[0]}, on more data"
    return Outline(title, (), done.cost, done.cost_class, done.memory, GpuGain(done.gpu_gain))


def plan_refits(grid: GridRecord, jobs: Sequence[JobSpec]) -> Work:
    name = f"{grid.name}-refit-{content_key(sorted(job.key for job in jobs))[:6]}"
    columns = {name: getattr(grid, name) for name in ("dataset", "dataset_hash", "metric")}
    return Work(name, columns | {"spec": {REFITS: grid.name}}, [], [*jobs], [])
