"""Plans the trainings that an export asks for, as a grid that lasts until the export is written."""

from collections.abc import Sequence

from recli.orchestrator.planning.work import Work
from recli.orchestrator.queue.lookup import REFITS
from recli.shared.hashing import content_key
from recli.shared.resources import GpuGain
from recli.shared.specs.jobs import FinalJob, Outline, RefitJob
from recli.shared.store.records import GridRecord, JobRecord, RunRecord


def refit_job(final: JobRecord, run: RunRecord, epochs: int) -> RefitJob:
    """With what the final run's job needed. Its inputs must be in the store."""
    spec, title = final.spec_as(FinalJob), f"{final.title.partition(', fold ')[0]}, on more data"
    outline = Outline(
        title, (), final.cost, final.cost_class, final.memory, GpuGain(final.gpu_gain)
    )
    return RefitJob(
        plugins=spec.plugins,
        recipe=spec.recipe,
        params=run.params,
        seed=run.seed,
        epochs=epochs,
        cell=outline,
    )


def plan_refits(grid: GridRecord, jobs: Sequence[RefitJob]) -> Work:
    name = f"{grid.name}-refit-{content_key(sorted(job.key for job in jobs))[:6]}"
    columns = {name: getattr(grid, name) for name in ("dataset", "dataset_hash", "metric")}
    return Work(name, columns | {"spec": {REFITS: grid.name}}, [], [*jobs], [])
