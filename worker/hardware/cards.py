"""Finds the GPUs, and proves each in a process that is thrown away.

Counting cards proves nothing: an old driver or a build without their kernels counts them too.
A failed start of CUDA cannot be undone, so none is tried in the caller's process.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from recli.shared.errors import InputError

VISIBLE = "CUDA_VISIBLE_DEVICES"

_PROBE_SECONDS = 120  # importing torch from a network's disk can take a minute
_ID = re.compile(r"\d+|(GPU|MIG)-.+")


@dataclass(frozen=True)
class Card:
    number: int  # among the visible ones
    id: str  # by which a process is given it
    name: str = ""
    megabytes: int = 0  # that other programs leave free
    problem: str = ""

    @property
    def device(self) -> str:
        return f"cuda:{self.number}"


def gpu_numbers(given: str | None) -> list[int] | None:
    """What a user has asked for. `None` leaves the choice to the machine."""
    if given is None:
        return None
    numbers = [] if given.lower() == "none" else [part.strip() for part in given.split(",")]
    if not all(map(str.isdecimal, numbers)):
        raise InputError(f"--gpus and RECLI_GPUS take numbers, as in 0,1, or none; not {given!r}.")
    return list(dict.fromkeys(map(int, numbers)))


def wanted_among(ids: Sequence[str], given: str | None) -> list[int]:
    """The numbers of those `ids` that RECLI_GPUS allows."""
    wanted = gpu_numbers(given)
    return [number for number in range(len(ids)) if wanted is None or number in wanted]


def visible_ids() -> list[str]:
    """It does not start CUDA."""
    import torch

    if not torch.backends.cuda.is_built():
        return []
    if (listed := os.environ.get(VISIBLE)) is None:
        return list(map(str, range(torch.cuda.device_count())))  # which asks NVML
    return list(takewhile(_ID.fullmatch, map(str.strip, listed.split(","))))  # as CUDA reads it


def probe(ids: Sequence[str], numbers: Sequence[int] | None = None) -> list[Card]:
    """Those of `ids` with these numbers, or all."""

    def one(number: int) -> Card:
        found = ask_process("recli.worker.hardware.kernel", ids[number], _PROBE_SECONDS)
        return Card(number, ids[number], **found)

    with ThreadPoolExecutor() as threads:
        return list(threads.map(one, range(len(ids)) if numbers is None else numbers))


def ask_process(module: str, card_id: str, seconds: float, *arguments: str) -> dict[str, Any]:
    """What a module prints last, as JSON, when it sees only that card. Or else its `problem`."""
    own = {VISIBLE: card_id, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", "-m", module, *arguments]
    pipes: dict[str, Any] = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(command, env=os.environ | own, text=True, errors="replace", **pipes)
    try:
        output, errors = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        return {"problem": f"It gave no answer in {seconds:.0f} s."}
    finally:
        process.kill()  # without waiting, since a driver can hold a process for ever
    if process.returncode:
        cause = errors.strip().rpartition("\n")[2] or f"status {process.returncode}"
        return {"problem": f"The process that tried it ended: {cause}"}
    return json.loads(output.splitlines()[-1])
