from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from recli.orchestrator.queue.broker import Vacancy
from recli.orchestrator.queue.placement import Ready, place
from recli.shared.resources import Demand, fits, without
from tests.support.grids import worker


def ready(job_id, memory, gain=0, only_on=()):
    return Ready(job_id, 0, Demand("train", "", memory, memory * bool(gain), gain), only_on)


def vacancy(name, devices, taken=0):
    info = worker(name, devices, memory=10, card=6)
    slots = {f"{name}{number}": device for number, device in enumerate(devices)}
    return Vacancy(info, slots, without(info.capacity, {"cpu": taken}))


def placed(vacancies, jobs):
    def lines(info, device):
        return {1: [job for job in jobs if fits(job.demand.on(device), info.capacity)]}

    return place(vacancies, lines, Counter())


@given(
    st.lists(
        st.tuples(st.lists(st.sampled_from(["cpu", "cuda:0"]), min_size=1), st.integers(0, 9))
    ),
    st.lists(st.tuples(st.integers(1, 12), st.integers(0, 2), st.sets(st.sampled_from("AB")))),
)
def test_no_job_or_slot_is_given_twice_and_no_worker_overfilled(workers, demands):
    vacancies = [vacancy(name, *own) for name, own in zip("ABCDE", workers, strict=False)]
    jobs = [ready(number, *own) for number, own in enumerate(demands)]
    offers = placed(vacancies, jobs)
    assert len({own.job_id for own in offers}) == len({own.ticket for own in offers}) == len(offers)
    for own in vacancies:
        room = own.room
        for offer in (offer for offer in offers if offer.worker == own.worker.name):
            job = jobs[offer.job_id]
            assert offer.takes == job.demand.on(own.slots[offer.ticket])
            assert not job.only_on or offer.worker in job.only_on
            room = without(room, offer.takes)
        assert min(room.values()) >= 0


def test_one_worker_makes_room_for_a_large_job_while_the_others_go_on():
    vacancies = [vacancy(name, ["cpu"] * 2, taken=3) for name in "AB"]
    offers = placed(vacancies, [ready(0, 9), *(ready(number, 3) for number in range(1, 9))])
    assert [(own.worker, own.job_id) for own in offers] == [("B", 1), ("B", 2)]


def test_a_gpu_takes_a_job_that_gains_nothing_only_if_no_cpu_is_free():
    vacancies = [vacancy("A", ["cuda:0"]), vacancy("B", ["cpu"])]
    assert [own.worker for own in placed(vacancies, [ready(0, 1)])] == ["B"]
    assert [own.takes for own in placed(vacancies, [ready(0, 1), ready(1, 1)])] == [{"cpu": 1}] * 2
