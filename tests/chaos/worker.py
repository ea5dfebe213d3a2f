"""`recli worker`, except that building the graph `random` always crashes."""

import os
import resource

from recli.cli.main import recli
from recli.worker.stages import STAGES


def graph(job, spec):
    from recli.worker.stages import pipeline_jobs

    if spec.graph == "random":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()
    return pipeline_jobs.graph(job, spec)


if __name__ == "__main__":
    STAGES["graph"] = "tests.chaos.worker:graph"
    recli.commands["worker"]()
