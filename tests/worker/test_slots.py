import pytest
import torch

from recli.orchestrator.queue.leases import Ending
from recli.shared.errors import InputError, Unavailable
from recli.worker.hardware import cards, kernel, limits
from recli.worker.hardware.cards import Card
from recli.worker.runtime import slots
from recli.worker.runtime.job_process import outcome_of
from recli.worker.runtime.slots import choose_cards, plan_slots

GB = 10**9
CARDS = [Card(1, "GPU-b", megabytes=16_384), Card(3, "GPU-d", megabytes=81_559)]


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Writes the files of a host with 64 cores and 256 GB."""
    monkeypatch.setattr(limits, "PROC", tmp_path / "self")
    monkeypatch.setattr(limits.psutil, "cpu_count", lambda logical: 64)
    monkeypatch.setattr(limits.os, "sched_getaffinity", lambda _: range(64), raising=False)
    memory = limits.psutil.virtual_memory()._replace(total=256 * GB)
    monkeypatch.setattr(limits.psutil, "virtual_memory", lambda: memory)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(text).replace("@", str(tmp_path)))

    return write


SLURM = {  # the limit is the job's, and the task is two levels below it
    "self/cgroup": "0::/slurm/job_7/step_0/task_0\n",
    "self/mountinfo": "30 1 0:26 / @/v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n",
    "v2/slurm/job_7/memory.max": 16 * GB,
    "v2/slurm/job_7/step_0/task_0/memory.max": "max",
    "v2/slurm/job_7/cpu.max": "max 100000",
}
DOCKER = {
    "self/cgroup": "0::/\n",
    "self/mountinfo": "30 1 0:26 / @/v2 ro - cgroup2 cgroup rw\n",
    "v2/memory.max": 16 * GB,
    "v2/cpu.max": "250000 100000",
}
OLD_DOCKER = {  # version 1, with only its own part mounted
    "self/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n2:cpuset:/\n",
    "self/mountinfo": "31 1 0:27 /docker/abc @/memory ro - cgroup cgroup rw,memory\n"
    "32 1 0:28 /docker/abc @/cpu ro - cgroup cgroup rw,cpu,cpuacct\n",
    "memory/memory.limit_in_bytes": 6 * GB,
    "cpu/cpu.cfs_quota_us": 400_000,
    "cpu/cpu.cfs_period_us": 100_000,
}
NO_LIMIT = OLD_DOCKER | {"memory/memory.limit_in_bytes": 2**63 - 4096, "cpu/cpu.cfs_quota_us": -1}


@pytest.mark.parametrize(
    ("files", "count", "threads", "megabytes"),
    [
        (SLURM, 6, 10, 15_000),
        (DOCKER, 3, 1, 15_000),
        (OLD_DOCKER, 2, 2, 5300),
        (NO_LIMIT, 64, 1, 250_000),
        ({}, 64, 1, 250_000),
    ],
)
def test_slots_stay_within_the_cgroups_limits(host, files, count, threads, megabytes):
    host(files)
    planned = plan_slots([])
    assert (len(planned.devices), planned.threads) == (count, threads)
    assert planned.capacity == {"cpu": megabytes}


def test_slots_are_spread_over_the_cards_that_work(host):
    planned = plan_slots([Card(0, "GPU-a", problem="broken"), *CARDS], slots=3)
    assert planned.devices == ["cuda:1", "cuda:3", "cuda:1"]
    assert planned.capacity == {"cpu": 250_000, "cuda:1": 16_000, "cuda:3": 81_000}
    assert len(plan_slots(CARDS).devices) == 4
    assert plan_slots([Card(0, "0", problem="broken")], slots=2).devices == ["cpu", "cpu"]


def test_a_card_that_does_not_work_is_left_out_or_if_asked_for_refused(monkeypatch):
    monkeypatch.setattr(cards, "ask_process", lambda _, own, __: {"problem": "Old." * (own == "b")})
    assert [card.problem for card in choose_cards(["a", "b"], None)] == ["", "Old."]
    assert choose_cards(["a", "b"], []) == [] and choose_cards(["a", "b"], [0])[0].id == "a"
    for gpus, words in (([1], r"GPU 1 does not work\. Old\."), ([2], "There is no GPU 2")):
        with pytest.raises(InputError, match=words):
            choose_cards(["a", "b"], gpus)


def test_a_card_is_tried_in_a_process_of_its_own():
    (card,) = cards.probe(["GPU-that-is-not-there"])
    assert card.problem and not torch.cuda.is_initialized()


@pytest.mark.parametrize(
    ("listed", "ids"),
    [("2, 0", ["2", "0"]), ("MIG-1a", ["MIG-1a"]), ("0,-1,1", ["0"]), ("NoDevFiles", []), ("", [])],
)
def test_visible_cards_are_read_as_cuda_reads_them(monkeypatch, listed, ids):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert cards.visible_ids() == ids


@pytest.mark.parametrize(
    ("built_for", "driver", "card", "words"),
    [
        (13, 12, None, "torch==2.14.1+cu126, as PyTorch's own install page shows, or update"),
        (13, 11, None, "Update the driver to 580"),
        (13, 13, (7, 0), "no kernels for a card of that age: install torch==2.14.1+cu126"),
        (12, 13, (12, 0), "torch==2.13.0+cu130"),
        (13, 13, (9, 0), "nvidia-smi"),
    ],
)
def test_the_remedy_names_the_build_that_would_work(built_for, driver, card, words):
    assert words in kernel.remedy("2.13.0+cu130", built_for, driver, card)


def test_a_ticket_is_good_once_and_only_for_what_fits():
    own = slots.Slots([slots.Slot("cpu"), slots.Slot("cpu")], 1, {"cpu": 1000}, 1000)
    first, second = own.vacant(["cpu"])[0]
    with own.taking(first, {"cpu": 700}) as slot:
        assert slot and own.vacant(["cpu"]) == ({second: "cpu"}, {"cpu": 300})
        for ticket, megabytes in ((first, 1), (second, 301)):
            with own.taking(ticket, {"cpu": megabytes}) as refused:
                assert refused is None
        with own.taking(*own.vacant(["cpu"])[0], {"cpu": 300}) as other:
            slot.used, other.used = 650, 350
            assert not own.must_give_way(other)
            other.used = 351
            assert own.must_give_way(other) and not own.must_give_way(slot)
        assert slot.has_shared == {"cpu"}
    assert own.is_idle


def allocation_error():
    with pytest.raises(RuntimeError) as caught:
        torch.empty(2**60, dtype=torch.uint8)
    return caught.value


@pytest.mark.parametrize(
    ("error", "ending", "short_of"),
    [
        (torch.OutOfMemoryError("CUDA"), Ending.OUT_OF_MEMORY, "cuda:1"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), Ending.OUT_OF_MEMORY, "cuda:1"),
        (allocation_error(), Ending.OUT_OF_MEMORY, "cpu"),
        (MemoryError(), Ending.OUT_OF_MEMORY, "cpu"),
        (KeyError("x"), Ending.FAILURE, "cpu"),
        (OSError(28, "No space left on device"), Ending.SETBACK, "cpu"),
        (Unavailable("gone"), Ending.SETBACK, "cpu"),
    ],
)
def test_only_a_jobs_own_faults_count_as_failures(error, ending, short_of):
    outcome = outcome_of(error, "cuda:1")
    assert (outcome.ending, outcome.short_of) == (ending, short_of) and str(error) in outcome.error
