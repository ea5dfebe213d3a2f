"""The faults. Each returns whether it found something to break, and leaves the cluster whole."""

import signal
import time
from contextlib import ExitStack, suppress

from recli.orchestrator.queue import transitions
from recli.orchestrator.queue.broker import Broker, Offer
from recli.orchestrator.queue.leases import MAX_FAILURES
from recli.orchestrator.queue.workers import live_workers
from recli.shared.states import JobState
from recli.shared.store.artifacts import ArtifactStore
from tests.support.grids import column, rows
from tests.support.processes import signal_all
from tests.support.servers import wait_until

LEASE_SECONDS = 3
STALL_SECONDS = 3

_RUNNING_GRIDS = "(SELECT grid FROM grids WHERE state = 'running')"


class Faults:
    def __init__(self, cluster, submitter, rng):
        self._cluster, self._submitter, self._rng = cluster, submitter, rng
        self._database = cluster.database

    def menu(self):
        faults = [
            *(self.kill_worker, self.stop_worker, self.kill_job, self.freeze_worker),
            *(self.flush_redis, self.restart_redis, self.restart_postgres, self.repeat_messages),
            *(self.kill_submitter, self.truncate_artifact, self.break_device, self.compute_nan),
            *(self.lose_store, self.lose_model, self.hang_job, self.fail_unexplained),
        ]
        return faults + ([self.fill_disk, self.cut_network] if self._cluster.isolated else [])

    def kill_worker(self):
        return self._restart_worker(signal.SIGKILL)

    def stop_worker(self):
        return self._restart_worker(signal.SIGTERM)

    def kill_job(self):
        node = self._busy_node()
        jobs = node.jobs() if node and self._can_bear_a_failure() else ()
        signal_all(jobs, signal.SIGKILL)
        return bool(jobs)

    def freeze_worker(self):
        """Half of the time only the supervisor stops, and its job runs on without a lease."""
        if node := self._busy_node():
            frozen = self._rng.choice([node.processes(), {node.process}])
            signal_all(frozen, signal.SIGSTOP)
            self._outlast_a_lease()
            signal_all(frozen, signal.SIGCONT)
        return bool(node)

    def flush_redis(self):
        return self._cluster.redis.client().flushall()

    def restart_redis(self):
        return self._restart(self._cluster.redis, signal.SIGKILL)

    def restart_postgres(self):
        """SIGQUIT is PostgreSQL's crash: it comes back through recovery."""
        how = self._rng.choice([signal.SIGINT, signal.SIGQUIT])
        return self._restart(self._cluster.postgres, how)

    def repeat_messages(self):
        broker = Broker(self._cluster.redis.url, self._database)
        latest = (
            "SELECT id, token FROM recli_job WHERE state <> 'waiting' ORDER BY id DESC LIMIT 12"
        )
        vacancies = broker.vacancies(wait=True)  # which are thereby lost
        tickets = [(own.worker.name, t) for own in vacancies for t in (*own.slots, "used")]
        for job in rows(self._database, latest) if tickets else ():
            broker.send([Offer(*self._rng.choice(tickets), *job, {"cpu": 1})] * 2)
        return bool(tickets)

    def kill_submitter(self):
        self._submitter.kill()
        time.sleep(self._rng.uniform(0, 1))
        self._submitter.start()
        return True

    def truncate_artifact(self):
        """In the store and in every worker's copy: an input of live jobs, or a checkpoint."""
        names = column(
            self._database,
            """SELECT artifact FROM recli_job WHERE artifact IS NOT NULL AND kind <> 'parse'
               UNION SELECT checkpoint FROM recli_run WHERE checkpoint IS NOT NULL ORDER BY 1""",
        )
        if not names or not self._can_bear_a_failure():  # a job that has it mapped gets SIGBUS
            return False
        name, stump = self._rng.choice(names), self._cluster.folder / "stump"
        stump.write_bytes(b"\0" * 100)
        ArtifactStore(self._database).backend.upload(stump, name)
        for node in self._cluster.nodes:
            for copy in node.disk.glob(f"artifacts/*/{name}"):
                with copy.open("r+b") as file:
                    file.truncate(0)
        return True

    def fill_disk(self):
        if node := self._busy_node():
            filler = node.disk / "filler"
            with suppress(OSError), filler.open("wb", buffering=0) as file:
                while True:  # ends when the node's small tmpfs is full
                    file.write(bytes(1 << 20))
            time.sleep(self._rng.uniform(1, 3))
            filler.unlink()
        return bool(node)

    def cut_network(self):
        if node := self._busy_node():
            node.host.cut_off()
            self._outlast_a_lease()
            node.host.reconnect()
        return bool(node)

    def break_device(self):
        return self._sicken("broken_device", "ECC")

    def compute_nan(self):
        return self._sicken("nan", "NaN")

    def lose_store(self):
        return self._sicken("no_store", "127.0.0.1:1")

    def hang_job(self):
        return self._sicken(self._rng.choice(["asleep", "spinning"]), "It hung", is_hidden=True)

    def fail_unexplained(self):
        return self._sicken("unexplained", "Input/output error", is_hidden=True)

    def lose_model(self):
        """On every node, since few jobs need it. One that does is queued again, and must wait."""
        parses = "SELECT job_id FROM jobs WHERE kind = 'parse' AND state = 'done' AND grid IN"
        if not (found := column(self._database, f"{parses} {_RUNNING_GRIDS}")):
            return False
        with ExitStack() as stack:
            for node in self._cluster.nodes:
                stack.enter_context(node.sick_with("no_model"))
            told = self._mentions("conda-forge", self._cluster.nodes)
            with self._database.exclusive() as connection:
                transitions.move(connection, found[:1], JobState.QUEUED)
            wait_until(lambda: self._mentions("conda-forge", self._cluster.nodes) > told, 300, "it")
        return True

    def _sicken(self, sickness, sign, is_hidden=False):
        """It lasts until it has spoilt a job. A hidden one needs another worker as a witness."""
        with self._database.read() as connection:
            healthy = [own.name for own in live_workers(connection) if own.healthy_devices]
        nodes = [node for node in self._cluster.nodes if any(map(node.owns, healthy))]
        if len(nodes) < 1 + is_hidden or (is_hidden and not self._can_bear_a_failure()):
            return False
        if (node := self._busy_node()) not in nodes:
            return False
        told, deadline = self._mentions(sign, [node]), time.monotonic() + 60
        with node.sick_with(sickness):
            while self._mentions(sign, [node]) == told and time.monotonic() < deadline:
                self._submitter.keep_busy()
                time.sleep(0.1)
        return self._mentions(sign, [node]) > told

    def _mentions(self, sign, nodes):
        return sum(node.log.read_bytes().count(sign.encode()) for node in nodes)

    def _busy_node(self):
        running = column(self._database, "SELECT worker FROM jobs WHERE state = 'running'")
        busy = [node for node in self._cluster.nodes if any(map(node.owns, running))]
        return self._rng.choice(busy) if busy else None

    def _can_bear_a_failure(self):
        """recli rightly gives up on a job that dies on every worker, so that is not asked of it."""
        near_the_limit = f"failures >= {MAX_FAILURES - 1} AND state NOT IN ('done', 'failed')"
        return not rows(self._database, f"SELECT 1 FROM jobs WHERE {near_the_limit}")

    def _restart_worker(self, how):
        if node := self._busy_node():
            node.processes()
            node.process.send_signal(how)
            node.process.wait(60)
            node.start()
        return bool(node)

    def _restart(self, server, how):
        server.stop(how)
        time.sleep(self._rng.uniform(0, LEASE_SECONDS))
        server.start()
        return True

    def _outlast_a_lease(self):
        time.sleep(LEASE_SECONDS + self._rng.uniform(1, 2))
