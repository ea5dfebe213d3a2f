"""What a job needs of a worker, and what can be wrong with a worker."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

CPU = "cpu"
WHOLE_WORKER = ""

Room = dict[str, int]  # megabytes: the host's under `CPU`, and each card's under its device


class GpuGain(IntEnum):
    NONE = 0  # it never opens a GPU, whose context takes time and memory
    SOME = 1  # small steps, which wait for the CPU
    MUCH = 2  # a transformer


class Demand(NamedTuple):
    lane: str  # its queue, and then any plug-ins
    cost_class: str
    memory: int
    gpu_memory: int
    gpu_gain: int

    def on(self, device: str) -> Room:
        """What it takes of a worker, in a slot of that device."""
        uses_card = device != CPU and self.gpu_gain
        return {CPU: self.memory} | ({device: self.gpu_memory} if uses_card else {})


class Ailment(NamedTuple):
    scope: str  # `WHOLE_WORKER`, a device, or a class of job
    cause: str
    stops_work: bool = True


def fits(takes: Mapping[str, int], room: Mapping[str, int]) -> bool:
    return all(megabytes <= room[where] for where, megabytes in takes.items())


def without(room: Mapping[str, int], takes: Mapping[str, int]) -> Room:
    return {where: megabytes - takes.get(where, 0) for where, megabytes in room.items()}


def split_lane(lane: str) -> tuple[str, list[str]]:
    queue, *plugins = lane.split()
    return queue, plugins


def gigabytes(megabytes: float) -> str:
    return f"{megabytes / 1000:,.1f} GB"
