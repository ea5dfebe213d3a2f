"""Workers and a submitter that share only PostgreSQL, Redis and S3."""

import os
import subprocess

import pytest

from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.cases.support import write
from tests.cli.test_embedded import GRID, PLAIN
from tests.support.annotations import LIVES
from tests.support.processes import recli, run, sql, start
from tests.support.servers import wait_until


@pytest.fixture
def worker(postgres, redis_server, s3, tmp_path, monkeypatch):
    """Starts a worker that cannot see the submitter's files."""
    cluster = {
        "RECLI_DATABASE_URL": postgres.new_database(),
        "RECLI_BROKER_URL": f"{redis_server.tls_url}?ssl_ca_certs={redis_server.certificate}",
        "RECLI_ARTIFACTS": "s3://recli/cluster",
        "RECLI_CHECKPOINT_SECONDS": "0.3",
    }
    for name, value in (cluster | s3.environment).items():
        monkeypatch.setenv(name, value)
    run("fetch", "--features", "glove")
    started = []

    def start_worker(*arguments):
        cache = tmp_path / f"cache-{len(started)}"
        cache.mkdir()
        (cache / "conda").symlink_to(Site.from_environment().cache / "conda")
        own = {"RECLI_CACHE": str(cache), "RECLI_HOME": str(cache), "RECLI_GLOVE_PATH": ""}
        options = {"env": os.environ | own, "stderr": subprocess.STDOUT}
        started.append(start("worker", "--slots", 1, "--threads", 1, *arguments, **options))
        return started[-1]

    yield start_worker
    for process in started:
        process.kill()
        process.wait()


def test_workers_on_their_own_queues_meet_in_one_study(worker, postgres, redis_server, tmp_path):
    command = [*GRID, "--graphs", "syn", "--features", "glove", "--trials", "6", "--epochs", "18"]
    command += ["--seeds", "2"]
    name = recli(*command, "--detach").stdout.strip()
    assert "recli worker --queues parse" in run("status", name).stdout
    assert worker("--queues", "parse,kg", "--exit-when-idle", "1").wait() == 0
    assert "recli worker --queues train" in run("status").stdout

    trainers = [worker("--queues", "train") for _ in range(2)]
    shown = recli("status", "--watch").stdout
    assert "done" in shown and shown.count("1 x cpu") == 2
    assert len(sql("SELECT DISTINCT worker FROM jobs WHERE queue = 'train'")) == 2
    assert len(sql("SELECT DISTINCT params FROM runs WHERE kind = 'trial'")) == 6
    assert sql("SELECT count(*) AS n FROM trials GROUP BY study_id") == [{"n": 6}]
    assert "±" in recli(*command).stdout
    assert "trained on train and dev" in run("export", "--refit", "--out", tmp_path / "m").stderr

    written = str(sql("SELECT * FROM recli_job_log")) + str(sql("SELECT * FROM recli_grid"))
    for process in trainers:
        process.terminate()
        written += process.communicate()[0]
    assert postgres.password not in written and redis_server.password not in written


def test_sigterm_hands_a_run_back_and_another_worker_resumes_it(worker):
    recli(*PLAIN, "--seeds", "1", "--epochs", "10000", "--detach")
    first = worker()
    wait_until(lambda: sql("SELECT 1 FROM recli_run WHERE checkpoint IS NOT NULL"))
    first.terminate()
    assert first.wait() == 0
    [job] = sql("SELECT * FROM jobs WHERE kind = 'final'")
    assert (job["state"], job["failures"]) == ("queued", 0)

    second = worker("--queues", "train")
    wait_until(lambda: "Resuming after epoch" in run("logs", job["job_id"]).stdout)

    with open_database(Site.from_environment()).write() as connection:
        connection.exec_driver_sql("UPDATE recli_version SET version_num = '9999'")
    assert "Install a newer recli" in second.communicate()[0] and second.returncode == 2


def test_a_worker_with_other_code_takes_no_job_and_says_why(worker):
    recli(*PLAIN, "--detach")
    with open_database(Site.from_environment()).write() as connection:
        connection.exec_driver_sql("UPDATE recli_grid SET code = '0.0.1+old'")
    assert "was submitted with recli 0.0.1+old" in worker("--exit-when-idle", "1").communicate()[0]
    assert sql("SELECT 1 FROM jobs WHERE attempts > 0") == []


def test_a_tagger_trains_on_a_worker_and_the_shards_of_an_extraction_are_jobs(
    worker, tmp_path, monkeypatch
):
    worker()
    command = ["submit-grid", "--dataset", LIVES, "--models", "bow", "--tagger-epochs", 6]
    assert "test strict" in recli(*command, "--trials", 0, "--seeds", 1).stdout
    run("export", "--out", tmp_path / "model")
    texts = [{"text": file.read_text()} for file in sorted(LIVES.glob("*.txt"))] * 4
    command = ["extract", tmp_path / "model", write(tmp_path / "texts.csv", texts), "--merge"]
    shared = run(*command).stdout
    assert sql("SELECT state FROM jobs WHERE kind = 'extract'") == [{"state": "done"}] * 2
    monkeypatch.delenv("RECLI_BROKER_URL")
    assert shared and shared == run(*command).stdout
