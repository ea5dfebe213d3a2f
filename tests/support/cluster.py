"""PostgreSQL, Redis, S3 and workers that share no disk, on one machine."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.support import network
from tests.support.processes import RECLI, family, signal_all
from tests.support.servers import S3, Postgres, Redis, program


def fetch_programs():
    """A namespace has no way out, so this comes first."""
    program("initdb", "postgresql"), program("weed", "seaweedfs"), program("openssl", "openssl")


class Node:
    """One machine with a worker. With `isolated`, it has its own network and a small disk."""

    def __init__(self, folder, command, isolated, disk_size):
        self.disk, self.log, self._command = folder, folder.with_suffix(".log"), command
        self.host = network.Host() if isolated else None
        self.seen, self._sickness = set(), folder.with_suffix(".sickness")
        folder.mkdir()
        if isolated:
            mount = ["mount", "-t", "tmpfs", "-o", f"size={disk_size}", "tmpfs", folder]
            subprocess.run(mount, check=True)
        for name in ("conda", "huggingface"):  # as if `recli fetch` had run here
            (folder / name).symlink_to(Site.from_environment().cache / name)
        self.start()

    def start(self):
        own = dict.fromkeys(("RECLI_CACHE", "RECLI_HOME", "TMPDIR"), str(self.disk))
        own["RECLI_TEST_SICKNESS"] = str(self._sickness)
        with self.log.open("ab") as log:
            self.process = psutil.Popen(
                [*(self.host.enter if self.host else ()), *self._command],
                env=os.environ | own | {"RECLI_GLOVE_PATH": "", "RECLI_DATA_MIRROR": ""},
                stdout=log,
                stderr=log,
            )

    @contextmanager
    def sick_with(self, sickness):
        """One of `tests.chaos.worker`'s. A process that has caught it stays sick."""
        self._sickness.write_text(sickness)
        try:
            yield
        finally:
            self._sickness.write_text("")

    def owns(self, worker_name):
        return f"-{self.process.pid}-" in worker_name

    def processes(self):
        self.seen |= (found := family(self.process))
        return found

    def jobs(self):
        """The worker's grandchildren: its child is the warm process that forks them."""
        return self.processes() - {self.process, *self.process.children()}

    def close(self):
        signal_all(self.processes(), signal.SIGKILL)
        self.process.wait()
        if self.host:
            self.host.close()
            subprocess.run(["umount", "--lazy", self.disk], check=True)


class Cluster(ExitStack):
    """Sets the environment for a submitter. Call `network.enter_own_network` first to isolate."""

    def __init__(self, isolated):
        super().__init__()
        self.isolated, self.nodes = isolated, []

    def __enter__(self):
        super().__enter__()
        address = network.HUB if self.isolated else "127.0.0.1"
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="recli-test-")))
        self.postgres = self.enter_context(Postgres(address))
        self.redis = self.enter_context(Redis(address))
        self.s3 = self.enter_context(S3(address))
        os.environ.update(
            self.s3.environment,
            RECLI_HOME=str(self.folder / "submitter"),
            RECLI_DATABASE_URL=self.postgres.new_database(),
            RECLI_BROKER_URL=self.redis.url,
            RECLI_ARTIFACTS=f"s3://{self.s3.bucket}/artifacts",
        )
        self.database = open_database(Site.from_environment())
        return self

    def add_node(self, module=None, disk_size="2g"):
        command = [sys.executable, "-m", module] if module else [RECLI, "worker"]
        options = ["--slots", "1", "--threads", "1", "--gpus", "none"]
        folder = self.folder / f"node{len(self.nodes) + 1}"
        self.nodes.append(Node(folder, command + options, self.isolated, disk_size))
        self.callback(self.nodes[-1].close)
