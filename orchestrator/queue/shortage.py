"""What follows when a job runs out of memory: more room, or else smaller parts of its batches."""

from typing import Any

from recli.orchestrator.queue.leases import Ending, Lease, end_attempt, holding
from recli.orchestrator.queue.workers import cluster_workers, untried
from recli.shared.resources import CPU, gigabytes
from recli.shared.specs.jobs import RefitJob, TrainingJob, TrialJob
from recli.shared.store.database import Database
from recli.shared.store.records import JobRecord, WorkerRecord

MOST_PARTS = 64  # a trial that is asked for more gives up, and its search goes on without it
_SPLIT = 4
_LARGER = 1.1  # machines that differ by less are alike


def make_room(database: Database, lease: Lease, where: str, capacity: int, alone: bool) -> str:
    """`where` is the CPU or a card, of which the worker has `capacity`. Returns what follows."""
    with holding(database, lease, exclusive=True) as (connection, row):
        granted = row.memory if where == CPU else row.gpu_memory
        if alone or granted >= capacity:
            step, values = _when_alone(row, where, capacity, cluster_workers(connection))
        else:
            more = min(2 * granted, capacity)
            step, values = f"It now gets {gigabytes(more)}.", _needing(where, more)
            values["mishaps"] = row.mishaps
        error = f"It ran out of {'memory' if where == CPU else 'GPU memory'}. {step}"
        end_attempt(connection, row, Ending.OUT_OF_MEMORY, error, **values)
    return error


def _needing(where: str, megabytes: int) -> dict[str, Any]:
    """As fields of a job's row, and of its demand."""
    return {"memory" if where == CPU else "gpu_memory": megabytes}


def _when_alone(
    row: JobRecord, where: str, capacity: int, workers: list[WorkerRecord]
) -> tuple[str, dict[str, Any]]:
    more = _needing(where, round(_LARGER * capacity))
    needs_more = f"It needs more than {gigabytes(capacity)}.", more
    # A split batch on a GPU is still quicker than a whole one on a CPU.
    rivals = (own for own in workers if where == CPU or CPU not in own.devices)
    if any(own.can_run(row.demand._replace(**more)) for own in rivals):
        return needs_more
    if isinstance(row.spec, TrainingJob | RefitJob) and row.parts < MOST_PARTS:
        parts = _SPLIT * row.parts
        split = _needing(where, capacity) | {"parts": parts}
        return f"Each batch is now split into {parts} parts.", split
    # Another program may have taken this worker's memory.
    is_first = Ending.OUT_OF_MEMORY.value not in (row.mishaps or {}).values()
    if is_first and untried(workers, row.demand, [*(row.mishaps or ()), row.worker]):
        return "Another worker will try.", {}
    if isinstance(row.spec, TrialJob):
        return "The search goes on without it.", {"parts": _SPLIT * MOST_PARTS}
    return needs_more
