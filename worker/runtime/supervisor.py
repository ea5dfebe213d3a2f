"""Takes the jobs that are offered, and decides who is to blame when one goes wrong."""

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field

from recli.orchestrator.queue import leases
from recli.orchestrator.queue.broker import Offer
from recli.orchestrator.queue.leases import Ending, LeaseLost
from recli.orchestrator.queue.shortage import make_room
from recli.shared.errors import Unavailable
from recli.shared.resources import Ailment
from recli.shared.specs.jobs import TrainingJob
from recli.shared.store.database import Database
from recli.worker.runtime.attempt import Attempt
from recli.worker.runtime.health import Health
from recli.worker.runtime.outcome import Outcome
from recli.worker.runtime.slots import Slots

log = logging.getLogger("recli")

_FIRST_REST, _LONGEST_REST = 1 / 15, 2  # leases between the checkups of a sick worker


@dataclass
class Supervisor:
    """`run_job` may be called from any number of threads."""

    name: str
    database: Database
    slots: Slots
    stages: Mapping[str, str]
    health: Health
    stopping: threading.Event = field(default_factory=threading.Event)

    def run_job(self, offer: Offer) -> None:
        with self.slots.taking(offer.ticket, offer.takes) as slot:
            if slot is None or self.stopping.is_set():
                return
            seconds = self.database.site.lease_seconds
            try:
                lease = leases.claim(self.database, offer.job_id, self.name, seconds, offer.token)
            except Unavailable as error:  # it is offered again, or its lease runs out
                log.warning("Job %d: %s", offer.job_id, error)
                return
            if lease:
                self._make(
                    Attempt(self.name, self.database, self.slots, slot, lease, self.stopping)
                )

    def _make(self, attempt: Attempt) -> None:
        lease, device = attempt.lease, attempt.slot.device
        log.info("Job %d started: %s", lease.job_id, lease.title)
        outcome, ailment = attempt.run(self.stages[lease.spec.kind]), None
        if outcome.ending is None:
            self.health.succeeded(device, lease.cost_class)
        elif outcome.ending is not Ending.HANDED_BACK and not outcome.rebuild:
            ailment = self._diagnose(attempt)
            if not ailment and outcome.has_filled_disk:  # there is space, but too little for this
                ailment = Ailment(lease.cost_class, attempt.storable(outcome.error or ""))
                self.health.avoid(ailment.scope, ailment.cause)
            if ailment or self.stopping.is_set() or not self._is_to_blame(attempt, outcome):
                outcome = Outcome(Ending.HANDED_BACK, error=ailment and ailment.cause)
        try:
            self._record(attempt, outcome)
        except Unavailable as error:  # its lease runs out
            log.warning("Job %d: %s", lease.job_id, error)
        if ailment and ailment.scope != lease.cost_class:
            self._convalesce(attempt, ailment)

    def _diagnose(self, attempt: Attempt) -> Ailment | None:
        if ailment := attempt.check_up():
            scope = attempt.slot.device if ailment.scope == attempt.device else ailment.scope
            ailment = Ailment(scope, attempt.storable(ailment.cause))
            if scope == attempt.lease.cost_class:
                self.health.avoid(scope, ailment.cause)
            else:
                self.health.fall_ill(ailment)
        return ailment

    def _is_to_blame(self, attempt: Attempt, outcome: Outcome) -> bool:
        """Whether the job is, as far as this worker can tell."""
        if outcome.ending not in (Ending.FAILURE, Ending.DIVERGED):
            return True
        lease, error = attempt.lease, attempt.storable(outcome.error or "")
        return self.health.failed(lease.job_id, attempt.slot.device, lease.cost_class, error)

    def _convalesce(self, attempt: Attempt, ailment: Ailment) -> None:
        """Keeps the slot, and has checkups until one finds the worker and its device well."""
        attempt.is_held, rest = False, _FIRST_REST
        attempt.slot.takes = {}
        while not self.stopping.wait(rest * self.database.site.lease_seconds):
            rest, found = min(2 * rest, _LONGEST_REST), self._diagnose(attempt)
            if not found or found.scope != ailment.scope:
                self.health.cure(ailment.scope)
            if not found or found.scope == attempt.lease.cost_class:
                return
            ailment = found

    def _record(self, attempt: Attempt, outcome: Outcome) -> None:
        lease, error = attempt.lease, outcome.error and attempt.storable(outcome.error)
        try:
            if outcome.rebuild:
                leases.wait_for_rebuild(self.database, lease, outcome.rebuild, error or "")
            elif outcome.ending is Ending.OUT_OF_MEMORY:
                where = outcome.short_of
                room = (self.slots.capacity[where], where not in attempt.slot.has_shared)
                error = make_room(self.database, lease, where, *room)
            elif outcome.ending:  # a search expects some trials to diverge, so that is no error
                shown = None if outcome.ending is Ending.DIVERGED else error
                leases.release(self.database, lease, outcome.ending, shown)
            elif not isinstance(lease.spec, TrainingJob):  # which finishes with its results
                leases.finish(self.database, lease, outcome.artifact)
        except LeaseLost as lost:
            outcome, error = Outcome(Ending.HANDED_BACK), str(lost)
        ending = outcome.ending.value if outcome.ending else f"done, in {attempt.peak:,} MB"
        log.info("Job %d %s%s", lease.job_id, ending, f": {error}" if error else "")
