"""What a worker has learnt about itself, from its checkups and from the fate of its jobs."""

import logging
import math
import threading
from collections.abc import Mapping
from time import monotonic
from typing import NamedTuple

from recli.shared.resources import Ailment

log = logging.getLogger("recli")

STRIKES = 3
# Pauses, in leases: before another job of a class that it could not run, and after retirement.
_FIRST_PAUSE, _RETIRED_PAUSE, _LONGEST_PAUSE = 1, 10, 120


class _Mishap(NamedTuple):
    device: str
    cost_class: str
    error: str
    at: float


class _Illness(NamedTuple):
    cause: str
    pause: float  # infinite if only a checkup can end it
    since: float
    is_of_jobs: bool = False  # its scope is a class of them


class Health:
    """Any thread may use it."""

    def __init__(self, lease_seconds: float, changed: threading.Event) -> None:
        self.failing = 0
        self._lease, self._changed, self._lock = lease_seconds, changed, threading.RLock()
        self._ill: dict[str, _Illness] = {}  # by scope
        self._suspects: dict[int, _Mishap] = {}  # failed here, and not yet ended elsewhere
        self._strikes: list[_Mishap] = []  # failed here, and finished elsewhere

    @property
    def suspects(self) -> list[int]:
        with self._lock:
            return list(self._suspects)

    def ailments(self, for_asking: bool = False) -> list[Ailment]:
        """When it asks for work, it leaves out those whose pause is over, to try again."""
        with self._lock:
            now, notes = monotonic(), {own.device: own for own in self._strikes}
            return [
                Ailment(scope, own.cause)
                for scope, own in self._ill.items()
                if now < own.since + own.pause + self._told_for(own, for_asking)
            ] + [
                Ailment(device, self._struck(own), stops_work=False)
                for device, own in notes.items()
                if device not in self._ill
            ]

    def fall_ill(self, ailment: Ailment) -> None:
        """Until it is cured."""
        self._pause(ailment, math.inf)

    def avoid(self, cost_class: str, cause: str) -> None:
        """Takes no job of a class for a while, and for twice as long if the next fails too."""
        self._pause(Ailment(cost_class, cause), _FIRST_PAUSE, is_of_jobs=True)

    def _told_for(self, illness: _Illness, for_asking: bool) -> float:
        """After its pause. If no job of its class has come by then, it holds nothing up."""
        return 0 if for_asking else self._lease if illness.is_of_jobs else math.inf

    def _pause(self, ailment: Ailment, leases: float, is_of_jobs: bool = False) -> None:
        with self._lock:
            before, pause = self._ill.get(ailment.scope), leases * self._lease
            if before and pause < math.inf:
                pause = min(2 * before.pause, _LONGEST_PAUSE * self._lease)
            self._ill[ailment.scope] = _Illness(ailment.cause, pause, monotonic(), is_of_jobs)
        if not before or is_of_jobs:
            log.warning(
                "Taking no job%s: %s", f" for {ailment.scope}" * bool(ailment.scope), ailment.cause
            )
        self._changed.set()

    def cure(self, scope: str) -> None:
        with self._lock:
            if self._ill.pop(scope, None):
                log.info("Taking jobs%s again.", f" for {scope}" * bool(scope))
                self._changed.set()

    def succeeded(self, device: str, cost_class: str) -> None:
        with self._lock:
            self.failing, cleared = 0, (device, cost_class)
            self._suspects = {job: own for job, own in self._suspects.items() if own[:2] != cleared}
            self._strikes = [own for own in self._strikes if own[:2] != cleared]
            self.cure(cost_class)
            if self._is_retired(device) and len(self._strikes_of(device)) < STRIKES:
                self.cure(device)

    def failed(self, job_id: int, device: str, cost_class: str, error: str) -> bool:
        """After a checkup has found nothing. Returns whether the failure is the job's own."""
        with self._lock:
            self.failing += 1
            self.cure(cost_class)
            if self._is_retired(device):
                self._pause(Ailment(device, self._ill[device].cause), _RETIRED_PAUSE)
                return False
            self._suspects[job_id] = _Mishap(device, cost_class, error, monotonic())
            return True

    def judge(self, verdicts: Mapping[int, bool]) -> None:
        """For suspects that have ended: whether another worker finished them."""
        with self._lock:
            oldest = monotonic() - _LONGEST_PAUSE * self._lease
            self._strikes = [own for own in self._strikes if own.at > oldest]
            for job_id, is_strike in verdicts.items():
                if (mishap := self._suspects.pop(job_id, None)) and is_strike:
                    self._strikes.append(mishap._replace(at=monotonic()))
                    is_out = len(self._strikes_of(mishap.device)) >= STRIKES
                    if is_out and mishap.device not in self._ill:
                        retired = Ailment(mishap.device, self._struck(mishap))
                        self._pause(retired, _RETIRED_PAUSE)
                    self._changed.set()

    def _is_retired(self, device: str) -> bool:
        return device in self._ill and self._ill[device].pause < math.inf

    def _strikes_of(self, device: str) -> list[_Mishap]:
        return [own for own in self._strikes if own.device == device]

    def _struck(self, last: _Mishap) -> str:
        count = len(self._strikes_of(last.device))
        return f"It failed {count} job(s) that other workers then finished. The last: {last.error}"
