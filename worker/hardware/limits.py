"""The cores and the memory that this process may use. A scheduler or a container limits both."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

PROC = Path("/proc/self")


def usable_cores() -> int:
    """Physical cores, and no more than have been granted."""
    counts = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        counts.append(len(os.sched_getaffinity(0)))
    for folder in _cgroups("cpu"):
        shares = _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(shares) == 2:  # without a quota there is only the period
            counts.append(math.ceil(shares[0] / shares[1]))
    return min(counts)


def usable_megabytes() -> int:
    names = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = [limit for folder in _cgroups("memory") for limit in _numbers(folder, *names)]
    return min([psutil.virtual_memory().total, *limits]) // 10**6


def kills_for_memory() -> int:
    """How many processes Linux has ended for lack of memory, in any cgroup."""
    lines = _read(PROC.parent / "vmstat").splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("oom_kill "))


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's own and those above it, in either version. SLURM limits one further up."""
    groups = [line.split(":", 2) for line in _read(PROC / "cgroup").splitlines()]
    for mount in _read(PROC / "mountinfo").splitlines():
        root, point = mount.split()[3:5]
        kind, *_, options = mount.partition(" - ")[2].split()
        if kind != "cgroup2" and (kind != "cgroup" or controller not in options.split(",")):
            continue
        for _, controllers, group in groups:
            if ("" if kind == "cgroup2" else controller) in controllers.split(","):
                # A container may have only its own part of the tree mounted.
                path = PurePosixPath(group)
                inner = path.relative_to(root) if path.is_relative_to(root) else PurePosixPath()
                yield from (Path(point, part) for part in (inner, *inner.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """`max` and -1 mean no limit."""
    return [int(word) for name in names for word in _read(folder / name).split() if word.isdigit()]


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
