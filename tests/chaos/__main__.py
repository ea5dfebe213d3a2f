"""Runs grids on a real cluster while it is broken again and again, then checks the outcome.

    ./in-venv --dev python -m tests.chaos --faults 200

Each round has one fault of every kind, shuffled by the seed. What they hit depends on timing.
"""

import os
import random
import shutil
import subprocess
import time
from collections import Counter
from dataclasses import replace

import click
import psutil

from recli.orchestrator.planning.downloads import fetch_ahead
from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.chaos.faults import LEASE_SECONDS, STALL_SECONDS, Faults
from tests.support import network
from tests.support.cluster import Cluster, fetch_programs
from tests.support.data import SMALL_BERT, write_word_vectors
from tests.support.grids import column, rows
from tests.support.processes import RECLI, alive, family, marked_processes, recli
from tests.support.servers import wait_until

EPOCHS = "24"
SCORES = """
    SELECT grid, graph, features, seed, dev_score, test_score,
           (SELECT array_agg(train_loss ORDER BY epoch) FROM epochs e WHERE e.run_id = r.run_id),
           (SELECT array_agg(confidence ORDER BY split, example_id) FROM predictions p
            WHERE p.run_id = r.run_id)
    FROM runs r WHERE grid LIKE 'plain%' ORDER BY 1, 2, 3, 4"""


def grid_command(number):
    """Grids without and with a search take turns. The first has the graph that crashes."""
    kind, trials = ("search", 4) if number % 2 else ("plain", 0)
    graphs = "syn,random" if number == 0 else ("syn", "chain", "fully+syn")[number % 3]
    features = SMALL_BERT if number % 4 == 2 else "glove"
    return [
        *("submit-grid", "--dataset", "demo", "--name", f"{kind}{number}", "--set", "hidden=32"),
        *("--graphs", graphs, "--features", features, "--split-seed", str(number)),
        *("--trials", str(trials), "--seeds", "3", "--epochs", EPOCHS),
    ]


class Submitter:
    """Submits one grid after another."""

    def __init__(self, log):
        self.number, self._log = 0, log
        self.start()

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [RECLI, *grid_command(self.number)], stdout=log, stderr=log
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def has_finished(self):
        status = self.process.poll()
        # It is refused if it starts during an outage. Starting the first grid again after its
        # crashing job has failed gives that job new attempts, which fail too.
        if status == 2:
            self.start()
        assert status in (None, 2, int(self.number == 0)), f"the submitter ended with {status}"
        return status in (0, 1)

    def keep_busy(self):
        if self.has_finished():
            self.number += 1
            self.start()


def inject(cluster, submitter, count, rng):
    injected, menu = Counter(), Faults(cluster, submitter, rng).menu()
    due = []

    def strike():
        """The first fault of this round that finds something to break."""
        submitter.keep_busy()
        for node in cluster.nodes:
            assert node.process.poll() is None, f"{node.log.stem} died by itself"
        busy = rows(cluster.database, "SELECT 1 FROM jobs WHERE state = 'running'")
        return busy and next((fault for fault in due if fault()), None)

    for _ in range(count):
        due = due or rng.sample(menu, len(menu))
        due.remove(fault := wait_until(strike, 300, f"a chance to {due[0].__name__}"))
        injected[fault.__name__] += 1
        place = f"{time.strftime('%X')} {injected.total()}/{count}"
        click.echo(f"{place} {fault.__name__} in grid {submitter.number}", err=True)
        time.sleep(rng.uniform(0, 0.5))
    return injected


def check(database, grids):
    def none(statement):
        assert not (found := rows(database, statement)), f"{statement}: {found}"

    assert len(column(database, "SELECT DISTINCT grid FROM results")) == grids
    none("SELECT title, error FROM jobs WHERE state <> 'done' AND title NOT LIKE '%random%'")
    crashed = "SELECT DISTINCT state FROM jobs WHERE title LIKE '%random%'"
    assert column(database, crashed) == ["failed"]
    none("SELECT * FROM results WHERE seeds <> CASE graph WHEN 'random' THEN 0 ELSE 3 END")
    none("SELECT run_id, state FROM runs WHERE state NOT IN ('complete', 'pruned')")
    none("SELECT key FROM recli_run GROUP BY key HAVING count(*) <> 1")
    held_out = """(SELECT count(*) FROM examples
                   WHERE dataset_hash = r.dataset_hash AND split <> 'train')"""
    for count, expected in {
        "predictions x WHERE": held_out,
        "metrics x WHERE split = 'test' AND name = 'micro_f1' AND": "1",
        "epochs x WHERE": EPOCHS,
    }.items():
        own = f"(SELECT count(*) FROM {count} x.run_id = r.run_id)"
        none(f"SELECT run_id FROM runs r WHERE kind = 'final' AND {own} <> {expected}")
    none("SELECT trial_id, state FROM trials WHERE state NOT IN ('COMPLETE', 'PRUNED')")
    per_study = column(database, "SELECT count(*) FROM trials GROUP BY study_id")
    assert per_study == [4] * (grids // 2), per_study


def undisturbed_scores(cluster, grids):
    calm = {"RECLI_DATABASE_URL": cluster.postgres.new_database(), "RECLI_THREADS": "1"}
    calm |= dict.fromkeys(("RECLI_BROKER_URL", "RECLI_ARTIFACTS", "RECLI_LEASE_SECONDS"), "")
    calm |= {"RECLI_CHECKPOINT_SECONDS": "", "RECLI_STALL_SECONDS": "", "RECLI_GPUS": "none"}
    for number in range(0, grids, 2):
        command = [part.removesuffix(",random") for part in grid_command(number)]
        recli(*command, env=os.environ | calm)
    site = replace(Site.from_environment(), database_url=calm["RECLI_DATABASE_URL"])
    return rows(open_database(site), SCORES)


def run(cluster, count, seed):
    vectors = write_word_vectors(cluster.folder / "vectors.txt")
    os.environ.update(
        RECLI_GLOVE_PATH=str(vectors),
        RECLI_LEASE_SECONDS=str(LEASE_SECONDS),
        RECLI_STALL_SECONDS=str(STALL_SECONDS),
        RECLI_CHECKPOINT_SECONDS="0.5",
        STARTED_BY_TEST=str(cluster.folder),
    )
    for _ in range(2):
        cluster.add_node("tests.chaos.worker", disk_size="200m")
    submitter = Submitter(cluster.folder / "submitter.log")
    cluster.callback(submitter.kill)
    injected = inject(cluster, submitter, count, random.Random(seed))
    wait_until(submitter.has_finished, 600, "the last grid")
    unfinished = "SELECT 1 FROM grids WHERE state = 'running'"
    wait_until(lambda: not rows(cluster.database, unfinished), 600, "jobs that were queued again")

    for node in cluster.nodes:
        node.processes()
        node.process.terminate()
        assert node.process.wait(60) == 0
    started = marked_processes(cluster.folder).union(*(node.seen for node in cluster.nodes))
    # An orphan has left this family, in which only the servers remain.
    wait_until(lambda: not alive(started - family(psutil.Process())), 30, "orphans to end")
    grids = submitter.number + 1
    check(cluster.database, grids)
    scores = rows(cluster.database, SCORES)
    assert scores and scores == undisturbed_scores(cluster, grids), "the scores differ"

    resumed = "SELECT count(*) FROM recli_job_log WHERE text LIKE '%Resuming after%'"
    [(jobs, attempts)] = rows(cluster.database, "SELECT count(*), sum(attempts) FROM recli_job")
    click.echo(
        f"{injected.total()} faults: {dict(sorted(injected.items()))}\n"
        f"{grids} grids, {jobs} jobs, {attempts} attempts, "
        f"{column(cluster.database, resumed)[0]} of them resumed from a checkpoint.\n"
        f"All checks hold, and {len(scores)} runs equal their undisturbed twins exactly."
    )


@click.command(help=__doc__)
@click.option("--faults", "count", default=200)
@click.option("--seed", default=0)
@click.option("--keep-logs", type=click.Path(file_okay=False), help="A folder to copy logs to.")
def main(count, seed, keep_logs):
    fetch_programs()
    fetch_ahead([SMALL_BERT], replace(Site.from_environment(), broker_url=None))
    if isolated := network.can_isolate():
        network.enter_own_network()
    else:
        click.echo("Without root and iproute2, no disk is filled and no network cut.", err=True)
    with Cluster(isolated) as cluster:
        try:
            run(cluster, count, seed)
        except BaseException:
            for log in cluster.folder.glob("*.log"):
                click.echo(f"--- {log.name}\n{log.read_text()[-3000:]}", err=True)
            raise
        finally:
            if keep_logs:
                os.makedirs(keep_logs, exist_ok=True)
                for log in cluster.folder.glob("*.log"):
                    shutil.copy(log, keep_logs)


if __name__ == "__main__":
    main()
