import pytest
import torch

from recli.orchestrator.queue.leases import Ending
from recli.shared.errors import InputError, Unavailable
from recli.worker.runtime.job_process import outcome_of
from recli.worker.runtime.slots import plan_slots, usable_cores


def test_slots_are_spread_over_the_chosen_gpus():
    assert plan_slots(4, [1, 3], 5, None).devices == [
        "cuda:1",
        "cuda:3",
        "cuda:1",
        "cuda:3",
        "cuda:1",
    ]
    assert set(plan_slots(3, None, None, None).devices) == {"cuda:0", "cuda:1", "cuda:2"}
    assert plan_slots(4, [], 2, None).devices == ["cpu", "cpu"]
    with pytest.raises(InputError, match="There is no GPU 2"):
        plan_slots(2, [2], None, None)


def test_slots_do_not_oversubscribe_the_cores():
    slots = plan_slots(0, None, None, None)
    assert 1 <= len(slots.devices) * slots.threads <= usable_cores()
    assert plan_slots(0, None, 1, None).threads == usable_cores()


@pytest.mark.parametrize(
    ("error", "ending", "words"),
    [
        (torch.OutOfMemoryError("CUDA"), Ending.FAILURE, "Lower batch_size"),
        (KeyError("x"), Ending.FAILURE, "KeyError: 'x'"),
        (OSError(28, "No space left on device"), Ending.SETBACK, "No space"),
        (Unavailable("gone"), Ending.SETBACK, "gone"),
    ],
)
def test_only_a_jobs_own_faults_count_as_failures(error, ending, words):
    outcome = outcome_of(error)
    assert outcome.ending is ending and words in outcome.error
