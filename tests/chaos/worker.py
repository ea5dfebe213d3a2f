"""`recli worker`, except that building the graph `random` always crashes."""

import os
import resource

from cli.main import recli
from worker.stages import STAGES


def graph(job):
    from worker.stages import prepare

    if job.lease.payload["graph"] == "random":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()
    return prepare.graph(job)


if __name__ == "__main__":
    STAGES["graph"] = "tests.chaos.worker:graph"
    recli.commands["worker"]()
