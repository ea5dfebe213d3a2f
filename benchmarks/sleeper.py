"""A real worker whose jobs only sleep, so that all other time is recli's own."""

import sys
import time

SECONDS = 10


def sleep(job: object, spec: object) -> None:
    time.sleep(SECONDS)


if __name__ == "__main__":
    # Here, because every job's process imports this module, and has no use for Celery.
    from recli.shared.site import Site
    from recli.worker.runtime.app import WorkerOptions, serve
    from recli.worker.stages import STAGES

    stages = dict.fromkeys(STAGES, STAGES["gather"]) | {"final": "benchmarks.sleeper:sleep"}
    serve(Site.from_environment(), WorkerOptions(slots=int(sys.argv[1]), gpus=[]), stages)
