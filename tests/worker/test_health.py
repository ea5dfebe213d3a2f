import threading

import pytest

from recli.shared.resources import Ailment
from recli.worker.runtime import health as module
from recli.worker.runtime.health import STRIKES, Health


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(module, "monotonic", lambda: now[0])
    return now


@pytest.fixture
def health(clock):
    return Health(30, threading.Event())


def stopped(health, for_asking=False):
    return [own.scope for own in health.ailments(for_asking) if own.stops_work]


def fail(health, jobs, finished_elsewhere):
    for job_id in jobs:
        assert health.failed(job_id, "cuda:1", "train", "boom")
    health.judge(dict.fromkeys(jobs, finished_elsewhere))


def test_jobs_that_fail_everywhere_retire_no_one(health):
    fail(health, range(50), finished_elsewhere=False)
    assert health.ailments() == [] and health.suspects == []


def test_a_device_that_keeps_failing_what_others_finish_is_retired_and_tried_again(health, clock):
    fail(health, range(STRIKES - 1), finished_elsewhere=True)
    assert not stopped(health) and "2 job(s)" in health.ailments()[0].cause
    health.succeeded("cuda:0", "train")
    health.succeeded("cuda:1", "parse")
    fail(health, [9], finished_elsewhere=True)
    assert stopped(health, True) == ["cuda:1"] and "boom" in health.ailments()[0].cause

    clock[0] = 301
    assert stopped(health, True) == [] and stopped(health) == ["cuda:1"]
    assert not health.failed(10, "cuda:1", "train", "boom")  # that costs the job nothing
    clock[0] = 900
    assert stopped(health, True) == ["cuda:1"]
    health.succeeded("cuda:1", "train")
    assert health.ailments() == []


def test_mishaps_between_successes_or_far_apart_do_not_add_up(health, clock):
    for job_id in range(10):
        fail(health, [job_id], finished_elsewhere=True)
        health.succeeded("cuda:1", "train")
    for job_id in range(10):
        fail(health, [job_id], finished_elsewhere=True)
        clock[0] += 2000
    assert not stopped(health)


def test_only_a_cure_ends_what_a_checkup_found(health, clock):
    health.fall_ill(Ailment("cpu", "NaN"))
    clock[0] = 1e6
    health.succeeded("cpu", "parse")
    assert stopped(health, True) == ["cpu"]
    health.cure("cpu")
    assert health.ailments() == []


def test_a_missing_model_is_tried_again_ever_more_rarely_and_at_last_forgotten(health, clock):
    for pause in (30, 60, 120):
        health.avoid("encode bert", "No BERT.")
        clock[0] += pause - 1
        assert stopped(health, True) == ["encode bert"]
        clock[0] += 2
        assert stopped(health, True) == [] and stopped(health) == ["encode bert"]
    clock[0] += 30
    assert health.ailments() == []
