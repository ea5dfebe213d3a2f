"""What holds a grid up, in words: sick workers, and jobs that fit none."""

from recli.orchestrator.queue.progress import Progress
from recli.shared.resources import CPU, WHOLE_WORKER, Ailment, gigabytes
from recli.shared.store.records import JobRecord, WorkerRecord


def obstacles(progress: Progress) -> list[str]:
    lines = [_ailment(own, ailment) for own in progress.workers for ailment in own.ailments]
    return lines + [_too_large(job, progress.workers) for job in progress.too_large[:1]]


def _ailment(worker: WorkerRecord, ailment: Ailment) -> str:
    scope, cause, stops_work = ailment
    if not stops_work:
        state = f"is suspect on {scope}"
    elif scope == WHOLE_WORKER or (scope in worker.devices and not worker.healthy_devices):
        state = "is sick, and takes no job"
    elif scope == CPU or scope.startswith("cuda:"):
        state = f"does not use {scope}"
    else:
        state = f"takes no job of the kind '{scope}'"
    return f"The worker {worker.name} {state}: {cause}"


def _too_large(job: JobRecord, workers: list[WorkerRecord]) -> str:
    able = [own for own in workers if own.is_fit_for(job.queue, job.cost_class)]
    most = max(own.capacity[CPU] for own in able)
    if job.memory > most:
        need, remedy = (
            f"{gigabytes(job.memory)} of memory",
            "a worker more (--memory, RECLI_MEMORY)",
        )
    else:
        hosts = (own for own in able if own.capacity[CPU] >= job.memory)
        most = max(own.capacity[device] for own in hosts for device in own.healthy_devices)
        need = f"{gigabytes(job.gpu_memory)} of GPU memory"
        remedy = "it a larger card or a CPU (--gpus none, RECLI_GPUS=none)"
    return (
        f"Job {job.id} ({job.title}) fits no worker: it needs {need}, and the largest has "
        f"{gigabytes(most)} for its jobs. Give {remedy}, or choose a smaller model."
    )
