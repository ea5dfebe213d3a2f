"""Test hosts in network namespaces, joined by a bridge that reaches nothing else."""

import itertools
import os
import shutil
import subprocess
import sys

HUB = "10.77.0.1"
_INSIDE = "RECLI_TEST_IN_NAMESPACE"


def can_isolate():
    if os.geteuid() != 0 or not all(map(shutil.which, ("ip", "unshare", "nsenter", "mount"))):
        return False
    return subprocess.run(["unshare", "--net", "--mount", "true"], check=False).returncode == 0


def enter_own_network():
    """Restart this program with a network and mounts of its own, which vanish when it ends."""
    if _INSIDE not in os.environ:
        command = ["unshare", "--net", "--mount", sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, {**os.environ, _INSIDE: "1"})
    _ip(
        "link set lo up",
        "link add hub type bridge",
        f"addr add {HUB}/24 dev hub",
        "link set hub up",
    )


class Host:
    _numbers = itertools.count(2)

    def __init__(self):
        number = next(self._numbers)
        self._link = f"host{number}"
        # The namespace lasts as long as this process, which ends when its input closes.
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._holder.stdout.readline()
        self.enter = ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net"]
        _ip(
            f"link add {self._link} type veth peer name eth0 netns {self._holder.pid}",
            f"link set {self._link} master hub up",
        )
        address = f"{HUB.rpartition('.')[0]}.{number}/24"
        _ip("link set lo up", f"addr add {address} dev eth0", "link set eth0 up", enter=self.enter)

    def cut_off(self):
        """Its link stays up and its packets vanish, as in a real partition."""
        _ip(f"link set {self._link} nomaster")

    def reconnect(self):
        _ip(f"link set {self._link} master hub")

    def close(self):
        self._holder.communicate()


def _ip(*commands, enter=()):
    subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
