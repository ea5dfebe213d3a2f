"""`recli worker`, except that it can be made sick, and that building the graph `random` crashes.

Each of its child processes imports this module. At its start or at any later step, it catches the
sickness that is written in the file RECLI_TEST_SICKNESS.
"""

import os
import resource
import time
from pathlib import Path

from recli.cli.main import recli
from recli.shared import pulse
from recli.worker.runtime.forking import ENCODER_MODULES
from recli.worker.stages import STAGES

NOWHERE = "http://127.0.0.1:1"
HIDDEN = ("asleep", "spinning", "unexplained")  # from checkups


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


def spin():
    while True:
        pass


class Patient:
    def __init__(self, file):
        from recli.worker.stages.context import Job

        self._file, self._caught, self._is_a_job = file, "", False
        inputs = Job.inputs

        def reading(job, keys):  # which a checkup never does
            self._is_a_job = True
            self.look()
            return inputs(job, keys)

        Job.inputs = reading

    def look(self):
        sickness = self._file.read_text() if self._file.exists() else ""
        if not self._caught and (self._is_a_job or sickness not in HIDDEN):
            self._caught = sickness if sickness != "no_model" else ""  # harmless to most jobs
            catch(sickness)


def catch(sickness):
    match sickness:
        case "broken_device":
            spoil_products(raising(RuntimeError("CUDA error: uncorrectable ECC error encountered")))
        case "nan":
            spoil_products(lambda result: result * float("nan"))
        case "no_store":
            from recli.shared.store.backends import Bucket

            os.environ.update(AWS_ENDPOINT_URL=NOWHERE)
            Bucket._client = property(Bucket._client.func)
        case "no_model":
            from recli.shared.downloads import conda

            conda.is_installed = lambda *_: False
            conda.install_once = raising(conda.InputError("Could not get it from conda-forge."))
        case "asleep":
            time.sleep(3600)
        case "spinning":
            spin()
        case "unexplained":
            raise OSError(5, "Input/output error")


if __name__ == "__main__":
    STAGES["graph"] = "tests.chaos.worker:graph"
    ENCODER_MODULES.clear()  # it restarts more often than it encodes
    recli.commands["worker"]()
elif file := os.environ.get("RECLI_TEST_SICKNESS"):
    (patient := Patient(Path(file))).look()
    pulse.listeners.append(patient.look)
