"""What a stage is given: its job, and the means to read inputs and publish an output."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from orchestrator.leases import Lease
from shared.errors import RecliError, Unavailable
from shared.settings import Settings
from shared.store.artifacts import ArtifactStore, DamagedArtifact
from shared.store.database import Database
from shared.store.tables import job

_JSON = "json"

Arrays = Mapping[str, np.ndarray | torch.Tensor]


class InputLost(RecliError):
    def __init__(self, producer_key: str, title: str) -> None:
        super().__init__(
            f"The artifact of '{title}' is missing or damaged. If rebuilding it does not help, "
            "check that RECLI_ARTIFACTS names one store that all machines share."
        )
        self.producer_key = producer_key


@dataclass(frozen=True)
class Artifact:
    arrays: dict[str, Any]  # memory-mapped NumPy arrays
    meta: Any


@dataclass(frozen=True)
class Job:
    """A stage returns the name of its artifact, if it has one, and its job is then done."""

    lease: Lease
    database: Database
    device: torch.device

    @property
    def settings(self) -> Settings:
        return self.database.settings

    @cached_property
    def store(self) -> ArtifactStore:
        return ArtifactStore(self.database)

    def inputs(self, keys: Sequence[str]) -> list[Artifact]:
        """The outputs of the jobs with these keys."""
        with self.database.read() as connection:
            rows = connection.execute(
                sa.select(job.c.key, job.c.title, job.c.artifact).where(job.c.key.in_(keys))
            )
            producers = {row.key: row for row in rows}
        artifacts = []
        for producer in (producers[key] for key in keys):
            try:
                if producer.artifact is None:
                    raise DamagedArtifact(producer.title)
                artifacts.append(read_artifact(self.store.get(producer.artifact)))
            except DamagedArtifact:
                raise InputLost(producer.key, producer.title) from None
        return artifacts

    def save(self, label: str, arrays: Arrays, meta: Any, keep_local: bool = True) -> str:
        return self.store.put(label, lambda path: write_artifact(path, arrays, meta), keep_local)

    def publish(self, arrays: Arrays, meta: Any = None) -> str:
        return self.save(f"{self.lease.kind}-{self.lease.job_id}", arrays, meta)


def write_artifact(path: Path, arrays: Arrays, meta: Any) -> None:
    # The JSON is an array too, because safetensors limits the size of its header.
    encoded = np.frombuffer(bytearray(json.dumps(meta).encode()), dtype=np.uint8)
    tensors = {name: torch.as_tensor(array).contiguous() for name, array in arrays.items()}
    try:  # straight to the file: a checkpoint is too large to copy in memory
        save_file({**tensors, _JSON: torch.from_numpy(encoded)}, path)
    except SafetensorError as error:
        raise Unavailable(f"Cannot write to {path.parent}: {error}. Free some space.") from error


def read_artifact(path: Path) -> Artifact:
    with safe_open(path, framework="pt") as file:
        arrays = {name: file.get_tensor(name).numpy() for name in file.offset_keys()}
    meta = json.loads(arrays.pop(_JSON).tobytes())
    return Artifact(arrays, meta)
