"""How a machine's cores, memory and GPUs are shared out among jobs."""

import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from recli.shared.errors import InputError
from recli.shared.resources import CPU, Room, fits, gigabytes, without
from recli.worker.hardware.cards import Card, probe
from recli.worker.hardware.limits import usable_cores, usable_megabytes

_MEMORY_PER_SLOT = 2500
_OWN_MEMORY = 700  # of the supervisor and the warm process
_CUDA_MEMORY = 700  # of the host's, for each process that uses a GPU
_SLOTS_PER_GPU = 2  # one job leaves a GPU idle while it prepares its batches


@dataclass(eq=False)
class Slot:
    device: str
    card_id: str = ""
    ticket: str = field(default_factory=lambda: uuid.uuid4().hex)
    takes: Room | None = None  # what its job has been granted
    used: int = 0  # megabytes of the host's
    has_shared: set[str] = field(default_factory=set)  # where other jobs have taken room too


class Slots:
    def __init__(self, slots: list[Slot], threads: int, capacity: Room, allowed: int) -> None:
        """`allowed` is the host's memory for all jobs, with what CUDA takes of it."""
        self.threads, self.capacity, self._allowed = threads, capacity, allowed
        self.devices = [slot.device for slot in slots]
        self.changed = threading.Event()
        self._slots, self._lock = slots, threading.Lock()

    @property
    def is_idle(self) -> bool:
        """A slot that only has checkups is granted nothing."""
        return not any(slot.takes for slot in self._slots)

    def vacant(self, devices: Sequence[str]) -> tuple[dict[str, str], Room]:
        """The free slots of these devices by their tickets, and the room that is left."""
        with self._lock:
            free = (own for own in self._slots if own.takes is None and own.device in devices)
            return {own.ticket: own.device for own in free}, self._room()

    @contextmanager
    def taking(self, ticket: str, takes: Room) -> Iterator[Slot | None]:
        """`None` if the ticket has been used, or the room taken."""
        slot = self._grant(ticket, takes)
        self.changed.set()
        try:
            yield slot
        finally:
            if slot:
                slot.takes, slot.used = None, 0
            self.changed.set()

    def _grant(self, ticket: str, takes: Room) -> Slot | None:
        with self._lock:
            slot = next((own for own in self._slots if own.ticket == ticket), None)
            if slot is None:
                return None
            slot.ticket = uuid.uuid4().hex  # also after a refusal, so that it gets another offer
            if not fits(takes, self._room()):
                return None
            slot.has_shared.clear()
            for other in self._busy():
                shared = takes.keys() & (other.takes or {})
                slot.has_shared |= shared
                other.has_shared |= shared
            slot.takes = takes
            return slot

    def must_give_way(self, slot: Slot) -> bool:
        """When the jobs use more than there is, the one furthest past its grant stops."""
        busy = [(own.used - (own.takes or {}).get(CPU, 0), own) for own in self._busy()]
        is_over = sum(own.used for _, own in busy) > self._allowed
        return is_over and max(busy, key=lambda pair: pair[0])[1] is slot

    def _busy(self) -> list[Slot]:
        return [slot for slot in self._slots if slot.takes is not None]

    def _room(self) -> Room:
        room = self.capacity
        for slot in self._busy():
            room = without(room, slot.takes or {})
        return room


def choose_cards(ids: list[str], gpus: list[int] | None) -> list[Card]:
    """With `None`, all, working or not. A GPU that was asked for must work."""
    for gpu in gpus or ():
        if gpu >= len(ids):
            raise InputError(
                f"There is no GPU {gpu}: PyTorch finds {len(ids)} here, numbered from 0. "
                "Change --gpus, or leave it out."
            )
    cards = probe(ids, gpus)
    for card in cards if gpus else ():
        if card.problem:
            raise InputError(
                f"GPU {card.number} does not work. {card.problem}\n"
                "Without --gpus and RECLI_GPUS, the work goes on without it."
            )
    return cards


def plan_slots(
    cards: Sequence[Card],
    memory: int | None = None,
    slots: int | None = None,
    threads: int | None = None,
) -> Slots:
    """`None` leaves a choice to the machine."""
    cores, cards = usable_cores(), [card for card in cards if not card.problem]
    limit = usable_megabytes() if memory is None else memory + _OWN_MEMORY
    if slots is None:
        slots = min(max(cores // (threads or 1), 1), max(limit // _MEMORY_PER_SLOT, 1))
        if cards:
            slots = max(min(slots, _SLOTS_PER_GPU * len(cards)), len(cards))
    own = [Slot(CPU) for _ in range(slots)]
    for number, slot in enumerate(own if cards else ()):
        slot.device, slot.card_id = (card := cards[number % len(cards)]).device, card.id
    allowed = limit - _OWN_MEMORY
    capacity = {CPU: allowed - _CUDA_MEMORY * slots * bool(cards)}
    if capacity[CPU] <= 0:
        raise InputError(
            f"The worker may use {gigabytes(limit)} of memory, which leaves none for a job. "
            "Give it more, or fewer --slots."
        )
    capacity |= {card.device: card.megabytes for card in cards[:slots]}
    rounded = {where: _rounded(megabytes) for where, megabytes in capacity.items()}
    return Slots(own, threads or max(cores // slots, 1), rounded, allowed)


def _rounded(megabytes: int) -> int:
    """Down to two digits, so that like machines have equal room and share the queue's reading."""
    return megabytes - megabytes % 10 ** max(len(str(megabytes)) - 2, 0)
