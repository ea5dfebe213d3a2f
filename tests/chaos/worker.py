"""`recli worker`, except that it can be made sick, and that building the graph `random` crashes.

Each of its child processes imports this module, and catches the sickness that is written in the
file RECLI_TEST_SICKNESS.
"""

import os
import resource
import time
from pathlib import Path

from recli.cli.main import recli
from recli.worker.runtime.forking import ENCODER_MODULES
from recli.worker.stages import STAGES

NOWHERE = "http://127.0.0.1:1"


def graph(job, spec):
    from recli.worker.stages import pipeline_jobs

    if spec.graph == "random":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()
    return pipeline_jobs.graph(job, spec)


def spoil_products(spoil):
    import torch

    class Spoilt(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            is_product = function in (torch.nn.functional.linear, torch.Tensor.matmul)
            return spoil(result) if is_product else result

    Spoilt().__enter__()


def raising(error):
    def fail(*_):
        raise error

    return fail


def in_real_jobs_only(action):
    """A checkup reads no input of a job, so it finds nothing."""
    from recli.worker.stages.context import Job

    inputs = Job.inputs

    def spoilt(job, keys):
        action()
        return inputs(job, keys)

    Job.inputs = spoilt


def spin():
    while True:
        pass


def catch(sickness):
    match sickness:
        case "broken_device":
            spoil_products(raising(RuntimeError("CUDA error: uncorrectable ECC error encountered")))
        case "nan":
            spoil_products(lambda result: result * float("nan"))
        case "no_store":
            os.environ.update(AWS_ENDPOINT_URL=NOWHERE)
        case "no_model":
            from recli.shared.downloads import conda

            conda.is_installed = lambda *_: False
            conda.install_once = raising(conda.InputError("Could not get it from conda-forge."))
        case "asleep":
            in_real_jobs_only(lambda: time.sleep(3600))
        case "spinning":
            in_real_jobs_only(spin)
        case "unexplained":
            in_real_jobs_only(raising(OSError(5, "Input/output error")))


if __name__ == "__main__":
    STAGES["graph"] = "tests.chaos.worker:graph"
    ENCODER_MODULES.clear()  # it restarts more often than it encodes
    recli.commands["worker"]()
elif (file := Path(os.environ.get("RECLI_TEST_SICKNESS", "/"))).is_file():
    catch(file.read_text())
