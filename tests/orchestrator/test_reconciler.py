from datetime import timedelta

import pytest

from recli.orchestrator.queue import leases, workers
from recli.orchestrator.queue.broker import Broker
from recli.orchestrator.queue.progress import read_progress
from recli.orchestrator.queue.reconciler import dispatch
from recli.shared.errors import Unavailable
from recli.shared.site import Site
from recli.shared.store.database import utc_now
from recli.shared.store.records import WorkerRecord
from recli.shared.store.schema import open_database
from recli.shared.store.tables import job
from tests.support.grids import claim, column, finish_final, prepare, submit


@pytest.fixture
def broker(database, redis_server):
    return Broker(redis_server.url, database)


def announce(database, slots=4, queues=("train",), **fields):
    info = WorkerRecord(f"w{slots}", "host", 1, list(queues), ["cpu"] * slots, None, **fields)
    workers.announce(database, info, 60)


def test_redis_holds_a_window_and_lost_messages_are_replaced(database, broker, redis_server):
    submit(database, seeds=50)
    prepare(database)
    announce(database)
    dispatch(database, broker)
    dispatch(database, broker)
    sent = broker.waiting("train")
    assert len(set(sent)) == len(sent) == 4
    redis_server.client().flushall()
    dispatch(database, broker)
    assert broker.waiting("train") == sent


def test_a_small_grid_does_not_wait_for_a_large_one(database, broker, redis_server):
    submit(database, seeds=200)
    prepare(database)
    dispatch(database, broker)
    small = submit(database, seeds=3, epochs=1)
    for _ in range(9):
        job_id = broker.waiting("train")[-1]
        redis_server.client().rpop(broker.prefix + "train")
        lease = leases.claim(database, job_id, "tester", 60)
        dispatch(database, broker)
        finish_final(database, lease)
    assert read_progress(database, small.id).state == "done"
    assert len(column(database, "SELECT run_id FROM runs")) == 9


def test_grids_of_other_code_and_other_commands_are_left_alone(database, broker):
    old, other = submit(database), submit(database, epochs=1)
    prepare(database)
    with database.write() as connection:
        connection.exec_driver_sql(f"UPDATE recli_grid SET code = 'old' WHERE id = {old.id}")
    dispatch(database, broker, only_grid_id=old.id)
    assert broker.waiting("train") == []
    dispatch(database, broker)
    owners = f"SELECT DISTINCT grid FROM jobs WHERE job_id IN {tuple(broker.waiting('train'))}"
    assert column(database, owners) == [other.name]


def test_progress_names_queues_without_an_able_worker(database):
    grid = submit(database)
    announce(database, 1, ["train"])
    announce(database, 2, ["parse"], code="old")
    assert read_progress(database, grid.id).unserved == ["parse"]
    announce(database, 3, ["parse"])
    assert read_progress(database, grid.id).unserved == []


def test_the_time_left_follows_the_jobs_that_have_finished(database):
    grid = submit(database, seeds=9)
    prepare(database)
    announce(database, slots=2)
    lease = claim(database)
    with database.exclusive() as connection:
        started = utc_now() - timedelta(seconds=100)
        connection.execute(job.update().where(job.c.id == lease.job_id).values(started_at=started))
    finish_final(database, lease)
    assert 8 * 100 / 2 <= read_progress(database, grid.id).seconds_left < 8 * 200 / 2


def test_tls_checks_the_certificate_and_errors_hide_the_password(redis_server, monkeypatch):
    monkeypatch.setenv("RECLI_BROKER_URL", redis_server.tls_url)
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    database = open_database(Site.from_environment())
    untrusted = Broker(redis_server.tls_url, database)
    for use in (untrusted.ping, lambda: untrusted.send("train", [1])):
        with pytest.raises(Unavailable, match="certificate verify failed") as caught:
            use()
        assert redis_server.password not in str(caught.value)
    trusted = Broker(f"{redis_server.tls_url}?ssl_ca_certs={redis_server.certificate}", database)
    trusted.send("train", [7])
    assert trusted.waiting("train") == [7]
