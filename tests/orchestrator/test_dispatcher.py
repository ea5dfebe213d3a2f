import itertools
from datetime import timedelta

import pytest

from recli.orchestrator.queue import dispatcher as dispatching
from recli.orchestrator.queue import leases
from recli.orchestrator.queue.broker import Broker, Offer, Vacancy
from recli.orchestrator.queue.dispatcher import Dispatcher
from recli.orchestrator.queue.leases import MAX_FAILURES, Ending
from recli.orchestrator.queue.obstacles import obstacles
from recli.orchestrator.queue.progress import read_progress
from recli.orchestrator.queue.shortage import make_room
from recli.orchestrator.queue.workers import verdicts
from recli.shared.errors import Unavailable
from recli.shared.resources import Ailment
from recli.shared.site import Site
from recli.shared.store.database import utc_now
from recli.shared.store.schema import open_database
from recli.shared.store.tables import job
from tests.support.grids import announce, claim, column, finish_final, prepare, rows, submit, worker

TICKETS = map(str, itertools.count())


@pytest.fixture
def broker(database, redis_server):
    return Broker(redis_server.url, database)


def vacancy(info):
    return Vacancy(info, dict(zip(TICKETS, info.healthy_devices, strict=False)), info.capacity)


def offers(database, broker, *asking, only_grid_id=None):
    """Each offer's worker and title, from a dispatcher that has just taken the lead."""
    with database.write() as connection:
        connection.execute(job.update().values(not_before=0))
    for info in asking:
        broker.ask(vacancy(info))
    titles = dict(rows(database, "SELECT id, title FROM recli_job"))
    made = Dispatcher(database, broker, only_grid_id).dispatch()
    return [(offer.worker, titles[offer.job_id]) for offer in made]


def test_a_slot_gets_one_offer_and_another_if_that_is_lost(database, broker, monkeypatch):
    submit(database, seeds=50)
    prepare(database)
    dispatcher, asked = Dispatcher(database, broker), vacancy(worker("w", ["cpu"] * 4))

    def dispatch_at(seconds):
        monkeypatch.setattr(dispatching, "monotonic", lambda: 100 + seconds)
        broker.ask(asked)
        return dispatcher.dispatch()

    sent = dispatch_at(0)
    assert len({own.job_id for own in sent}) == len({own.ticket for own in sent}) == 4
    assert dispatch_at(2) == [] and dispatch_at(4) == sent
    assert leases.claim(database, sent[0].job_id, "w", 60, sent[0].token + 1) is None


def test_one_worker_at_a_time_has_the_lead(broker, redis_server):
    assert [broker.lead(name) for name in "aba"] == [True, False, True]
    redis_server.client().flushall()
    assert [broker.lead(name) for name in "ba"] == [True, False]


def test_a_small_grid_does_not_wait_for_a_large_one(database, broker):
    submit(database, seeds=200)
    prepare(database)
    small = submit(database, seeds=3, epochs=1)
    broker.ask(vacancy(worker("w", ["cpu"] * 6)))
    for offer in Dispatcher(database, broker).dispatch():
        finish_final(database, leases.claim(database, offer.job_id, "w", 60, offer.token))
    assert read_progress(database, small.id).state == "done"
    assert len(column(database, "SELECT run_id FROM runs")) == 6


def test_grids_of_other_code_and_other_commands_are_left_alone(database, broker):
    old, _ = submit(database, graphs="chain"), submit(database, seeds=1)
    prepare(database)
    with database.write() as connection:
        connection.exec_driver_sql(f"UPDATE recli_grid SET code = 'old' WHERE id = {old.id}")
    assert offers(database, broker, worker("w"), only_grid_id=old.id) == []
    assert offers(database, broker, worker("w", ["cpu"] * 3)) == [("w", "GloVe, syntax, seed 1")]


def test_gpus_get_the_jobs_that_gain_most(database, broker):
    submit(database, features="glove,bert", graphs="none", seeds=1)
    for _ in range(2):
        leases.finish(database, claim(database, "kind = 'parse'"))
    for title in ("encode glove", "graph none"):
        leases.finish(database, claim(database, f"title = '{title}'"))
    submit(database, features="glove,bert", graphs="none,chain", seeds=1)
    queues = {"queues": ["parse", "train"]}
    asking = worker("cpu", **queues), worker("gpu", ["cuda:0"] * 3, **queues)
    made = [(name, title.partition(",")[0]) for name, title in offers(database, broker, *asking)]
    assert made == [*[("gpu", "encode bert")] * 2, ("gpu", "GloVe"), ("cpu", "graph chain")]


def test_a_job_goes_where_it_fits_and_one_that_fits_nowhere_says_so(database, broker):
    grid = submit(database, vary={"hidden": [8, 4096]}, seeds=20)
    prepare(database)
    small, card = announce(database, "small", memory=500), announce(database, "card", ["cuda:0"])
    made = offers(database, broker, small, card)
    assert len(made) == 2 and not any("4096" in title for _, title in made)
    (line,) = obstacles(read_progress(database, grid.id))
    assert "4096" in line and "fits no worker" in line and "8.0 GB for its jobs" in line

    large = announce(database, "large", ["cpu"] * 2, memory=50_000)
    assert ["4096" in title for _, title in offers(database, broker, large)] == [False, True]
    assert obstacles(read_progress(database, grid.id)) == []


def test_a_retry_waits_for_another_worker_and_a_job_fails_only_when_all_have_failed(
    database, broker
):
    submit(database, seeds=1)
    prepare(database)
    sick = [announce(database, f"sick{number}") for number in range(MAX_FAILURES + 1)]
    busy = announce(database, "busy")
    for info in sick:
        leases.release(database, claim(database, by=info.name), Ending.FAILURE, "boom")
        assert offers(database, broker, info) == []
    assert len(offers(database, broker, busy)) == 1
    leases.release(database, claim(database, by="busy"), Ending.FAILURE, "boom")
    assert column(database, "SELECT state FROM jobs WHERE kind = 'final'") == ["failed"]


@pytest.mark.parametrize(("bad_luck", "failures"), [(Ending.SETBACK, 3), (Ending.FAILURE, 1)])
def test_a_healthy_workers_bad_luck_does_not_leave_a_job_to_a_sick_one(
    database, broker, bad_luck, failures
):
    submit(database, seeds=1)
    prepare(database)
    sick, healthy = announce(database, "sick"), announce(database, "healthy")
    for name, ending in [("healthy", bad_luck), *[("sick", Ending.FAILURE)] * failures]:
        leases.release(database, claim(database, by=name), ending, "boom")
    assert [name for name, _ in offers(database, broker, sick, healthy)] == ["healthy"]


def test_only_a_job_that_another_worker_finished_counts_against_a_worker(database):
    submit(database, seeds=3)
    prepare(database)
    elsewhere, here, running = (claim(database, by=name) for name in ("other", "me", "other"))
    finish_final(database, elsewhere)
    finish_final(database, here)
    deleted = 10**6
    found = verdicts(database, [elsewhere.job_id, here.job_id, running.job_id, deleted], "me")
    assert found == {elsewhere.job_id: True, here.job_id: False, deleted: False}


def test_progress_names_queues_without_an_able_worker(database, broker):
    grid = submit(database)
    announce(database, "trains")
    announce(database, "old", queues=["parse"], code="old")
    lacks = Ailment("parse en_core_web_sm", "It has no spaCy model.")
    ailing = announce(database, "lacks", queues=["parse"], ailments=[lacks])
    announce(database, "sick", queues=["parse"], ailments=[Ailment("", "Its disk is full.")])
    progress = read_progress(database, grid.id)
    assert progress.unserved == ["parse"] and offers(database, broker, ailing) == []
    assert obstacles(progress) == [
        "The worker lacks takes no job of the kind 'parse en_core_web_sm': It has no spaCy model.",
        "The worker sick is sick, and takes no job: Its disk is full.",
    ]
    announce(database, "able", queues=["parse"])
    assert read_progress(database, grid.id).unserved == []


def test_out_of_memory_a_job_gets_more_room_then_a_larger_worker_then_smaller_parts(database):
    grid = submit(database, seeds=1)
    prepare(database)
    announce(database, "small", ["cuda:0"], card=8000)
    announce(database, "large", ["cuda:0"], card=16_000)

    def run_out(name, capacity, alone):
        make_room(database, claim(database, by=name), "cuda:0", capacity, alone)
        own = "SELECT gpu_memory, parts, state, failures FROM recli_job WHERE kind = 'final'"
        [(megabytes, parts, *rest)] = rows(database, own)
        assert rest == ["queued", 0]
        return megabytes, parts

    [stated] = column(database, "SELECT gpu_memory FROM recli_job WHERE kind = 'final'")
    assert run_out("small", 8000, alone=False) == (2 * stated, 1)
    assert run_out("small", 8000, alone=True) == (8800, 1)
    assert [run_out("large", 16_000, True) for _ in range(3)] == [(16_000, n) for n in (4, 16, 64)]
    assert run_out("large", 16_000, alone=True) == (17_600, 64)
    assert "17.6 GB of GPU memory" in obstacles(read_progress(database, grid.id))[0]


def test_the_time_left_follows_the_jobs_that_have_finished(database):
    grid = submit(database, seeds=9)
    prepare(database)
    announce(database, "w", ["cpu"] * 2)
    lease = claim(database)
    with database.exclusive() as connection:
        started = utc_now() - timedelta(seconds=100)
        connection.execute(job.update().where(job.c.id == lease.job_id).values(started_at=started))
    finish_final(database, lease)
    assert 8 * 100 / 2 <= read_progress(database, grid.id).seconds_left < 8 * 200 / 2


def test_the_time_left_follows_a_long_training_before_any_has_finished(database):
    grid = submit(database, seeds=4)
    prepare(database)
    announce(database, "w", ["cpu"] * 2)
    lease = claim(database)
    with database.exclusive() as connection:
        own = {"started_at": utc_now() - timedelta(seconds=1000), "report": {"seconds_left": 5000}}
        connection.execute(job.update().where(job.c.id == lease.job_id).values(own))
    left = read_progress(database, grid.id).seconds_left
    assert left == pytest.approx((5000 + 3 * 6000) / 2, rel=0.05)


def test_tls_checks_the_certificate_and_errors_hide_the_password(redis_server, monkeypatch):
    monkeypatch.setenv("RECLI_BROKER_URL", redis_server.tls_url)
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    database = open_database(Site.from_environment())
    offer = Offer("w", "ticket", 7, 0, {})
    untrusted = Broker(redis_server.tls_url, database)
    for use in (untrusted.ping, lambda: untrusted.send([offer])):
        with pytest.raises(Unavailable, match="certificate verify failed") as caught:
            use()
        assert redis_server.password not in str(caught.value)
    trusted = Broker(f"{redis_server.tls_url}?ssl_ca_certs={redis_server.certificate}", database)
    trusted.send([offer])
    assert redis_server.client().llen(trusted.prefix + "w") == 1
