"""Which queued job goes to which free slot. It reads and changes nothing."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from recli.orchestrator.queue.broker import Offer, Vacancy
from recli.shared.resources import CPU, Demand, fits, without
from recli.shared.store.records import WorkerRecord


class Ready(NamedTuple):
    job_id: int
    token: int
    demand: Demand
    only_on: Collection[str] = ()  # the workers that may try it again. With none, any may


# For each grid, the next jobs that fit a slot of a worker's device, the most wanted first.
Lines = Callable[[WorkerRecord, str], Mapping[int, Sequence[Ready]]]


def place(vacancies: Sequence[Vacancy], lines: Lines, under_way: Counter[int]) -> list[Offer]:
    """Each slot serves the grid with the fewest jobs under way. GPUs choose first."""
    placing = _Placing(vacancies, lines, under_way)
    # A slot of every worker comes before a second slot of any.
    slots = [
        (turn, number, vacancy.worker, ticket, device)
        for number, vacancy in enumerate(vacancies)
        for turn, (ticket, device) in enumerate(vacancy.slots.items())
    ]
    on_gpus = [slot[2:] for slot in sorted(slots) if slot[-1] != CPU]
    on_cpus = [slot[2:] for slot in sorted(slots) if slot[-1] == CPU]
    spare = [slot for slot in on_gpus if not placing.fill(*slot, must_gain=True)]
    for slot in on_cpus + spare:
        placing.fill(*slot)
    return placing.offers


class _Placing:
    def __init__(self, vacancies: Sequence[Vacancy], lines: Lines, under_way: Counter[int]) -> None:
        self.offers: list[Offer] = []
        self._lines, self._under_way = lines, under_way.copy()
        self._room = {vacancy.worker.name: vacancy.room for vacancy in vacancies}
        self._taken: set[int] = set()
        self._awaited: dict[int, str] = {}  # jobs for which a worker is making room

    def fill(self, worker: WorkerRecord, ticket: str, device: str, must_gain: bool = False) -> bool:
        if worker.name in self._awaited.values():
            return False
        for grid_id, job in self._in_turn(worker, device):
            if must_gain and not job.demand.gpu_gain:
                return False
            takes, room = job.demand.on(device), self._room[worker.name]
            if fits(takes, room):
                self.offers.append(Offer(worker.name, ticket, job.job_id, job.token, takes))
                self._room[worker.name] = without(room, takes)
                self._taken.add(job.job_id)
                self._awaited.pop(job.job_id, None)
                self._under_way[grid_id] += 1
                return True
            if job.job_id not in self._awaited:  # or smaller jobs would keep it out for ever
                self._awaited[job.job_id] = worker.name
                return False
        return False

    def _in_turn(self, worker: WorkerRecord, device: str) -> Iterator[tuple[int, Ready]]:
        lines = self._lines(worker, device)
        # On a tie the newer grid goes first: the older one has had the workers to itself.
        for grid_id in sorted(lines, key=lambda own: (self._under_way[own], -own)):
            for job in lines[grid_id]:
                if job.job_id not in self._taken and worker.name in (job.only_on or [worker.name]):
                    yield grid_id, job
