"""Guesses at what a training takes, and at how long a plan will on the workers at hand."""

from collections.abc import Iterable
from dataclasses import dataclass

from recli.orchestrator.planning.input_jobs import InputJobs
from recli.shared.datasets.dataset import Dataset
from recli.shared.names import Axes
from recli.shared.resources import GpuGain
from recli.shared.specs.finetune import FinetuneConfig
from recli.shared.specs.jobs import JobSpec, Outline
from recli.shared.specs.models import ModelConfig, Reads

# What each part of a graph adds to the time of an epoch. A dependency tree adds 0.6.
_DENSITY = {"none": 0, "random": 0.05, "chain": 0.05, "fully": 0.5, "highsyn": 1.1}
# And about how many edge types. A dependency tree or a semantic graph has some 45.
_EDGE_TYPES = {"": 0, "none": 0, "random": 1, "chain": 1, "fully": 1, "highsyn": 47}
_FACT_TYPES = 30
_BYTES_PER_TOKEN = 250  # of a training's labels and indices, for each part of its graph
# How many times as fast as a core a slot on a GPU is, by the job's gain.
_ON_A_GPU = {GpuGain.NONE: 1, GpuGain.SOME: 3, GpuGain.MUCH: 50}


@dataclass(frozen=True)
class Workforce:
    """The slots that would run a grid."""

    cpu_slots: int = 1
    gpu_slots: int = 0
    threads: int = 1  # of each
    is_assumed: bool = False  # the cluster has no worker yet

    def seconds_for(self, jobs: Iterable[JobSpec]) -> float:
        """No less than the longest job takes."""
        work, longest = 0.0, 0.0
        for outline in (job.outline() for job in jobs):
            # Only a transformer's products are large enough to share among threads.
            on_cpu = self.threads if outline.gpu_gain == GpuGain.MUCH else 1
            on_gpu = _ON_A_GPU[outline.gpu_gain]
            work += outline.seconds / (self.cpu_slots * on_cpu + self.gpu_slots * on_gpu)
            longest = max(longest, outline.seconds / (on_gpu if self.gpu_slots else on_cpu))
        return max(work, longest)


def training_outline(
    config: ModelConfig, axes: Axes, inputs: InputJobs, dataset: Dataset
) -> Outline:
    parts, (train, dev, test) = (
        axes.graph.split("+"),
        map(dataset.sizes.__getitem__, ("train", "dev", "test")),
    )
    types = sum(_EDGE_TYPES.get(part, 45) for part in parts) + _FACT_TYPES * ("path" in axes.kg)
    size = inputs.size(axes.features, types)
    seconds = 1 + _seconds_per_example(config, axes) * train * config.epochs
    if isinstance(config, FinetuneConfig):
        seconds += config.seconds(size, train, dev * config.epochs + test)
    memory = 100 + config.megabytes(size) + size.tokens * len(parts) * _BYTES_PER_TOKEN / 1e6
    cost_class = f"train {axes.model} {axes.features}".strip()
    return Outline(axes.title(), (), seconds, cost_class, memory, config.gpu_gain)


def _seconds_per_example(config: ModelConfig, axes: Axes) -> float:
    if config.reads == Reads.WORDS:
        return 5e-4
    density = 0.4 + sum(_DENSITY.get(part, 0.6) for part in axes.graph.split("+"))
    return (1.2e-4 if axes.features == "glove" else 5e-4) * density if axes.graph else 3e-5
