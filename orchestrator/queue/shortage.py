"""What follows when a job runs out of memory: more room, or else smaller parts of its batches."""

from typing import Any

from recli.orchestrator.queue.leases import Ending, Lease, end_attempt, holding
from recli.orchestrator.queue.workers import cluster_workers, untried
from recli.shared.resources import CPU, gigabytes
from recli.shared.specs.jobs import TrainingJob, TrialJob
from recli.shared.store.database import Database
from recli.shared.store.records import JobRecord, WorkerRecord

MOST_PARTS = 64  # a trial that is asked for more gives up, and its search goes on without it
_SPLIT = 4
_LARGER = 1.1  # machines that differ by less are alike


def make_room(database: Database, lease: Lease, where: str, capacity: int, alone: bool) -> str:
    """`where` is the CPU or a card, of which the worker has `capacity`. Returns what follows."""
    column = "memory" if where == CPU else "gpu_memory"
    with holding(database, lease, exclusive=True) as (connection, row):
        if alone or getattr(row, column) >= capacity:
            step, values = _when_alone(row, column, capacity, cluster_workers(connection))
        else:
            more = min(2 * getattr(row, column), capacity)
            step, values = f"It now gets {gigabytes(more)}.", {column: more, "mishaps": row.mishaps}
        error = f"It ran out of {'memory' if where == CPU else 'GPU memory'}. {step}"
        end_attempt(connection, row, Ending.OUT_OF_MEMORY, error, **values)
    return error


def _when_alone(
    row: JobRecord, column: str, capacity: int, workers: list[WorkerRecord]
) -> tuple[str, dict[str, Any]]:
    more = round(_LARGER * capacity)
    if column == "gpu_memory":  # a split batch on a GPU is still quicker than a whole on a CPU
        larger = [own for own in workers if CPU not in own.devices]
    else:
        larger = workers
    needs_more = f"It needs more than {gigabytes(capacity)}.", {column: more}
    if untried(larger, row.demand._replace(**{column: more}), ()):  # type: ignore[arg-type]
        return needs_more
    if isinstance(row.spec, TrainingJob) and row.parts < MOST_PARTS:
        parts = _SPLIT * row.parts
        return f"Each batch is now split into {parts} parts.", {"parts": parts, column: capacity}
    # Another program may have taken this worker's memory.
    is_first = Ending.OUT_OF_MEMORY.value not in (row.mishaps or {}).values()
    if is_first and untried(workers, row.demand, [*(row.mishaps or ()), row.worker]):
        return "Another worker will try.", {}
    if isinstance(row.spec, TrialJob):
        return "The search goes on without it.", {"parts": _SPLIT * MOST_PARTS}
    return needs_more
