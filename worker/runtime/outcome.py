"""What a job's process tells its supervisor."""

from dataclasses import dataclass

from recli.orchestrator.queue.leases import Ending
from recli.shared.resources import CPU


@dataclass(frozen=True)
class Outcome:
    ending: Ending | None = None  # None: its stage returned
    artifact: str | None = None  # what the stage returned
    error: str | None = None
    rebuild: str | None = None  # the key of a job whose artifact is lost
    short_of: str = CPU  # out of memory: the host's, or a card's
    has_filled_disk: bool = False
