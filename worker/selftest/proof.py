"""Compares a device with the CPU, case by case. As a program, it proves the GPU that it sees."""

import json
import statistics
import time
from typing import Any, NamedTuple

import torch
from torch import Tensor

from recli.shared.errors import InputError
from recli.worker.inputs.devices import whole_float32
from recli.worker.models.finetune.encoders import Encoder
from recli.worker.models.layers.relation_weights import RelationWeights
from recli.worker.selftest.cases import Case, Subject, cases, loss_of

# Of a difference's length, relative to the CPU's result. A unit that one device rounds to just
# above zero and the other to just below changes a gradient, but no output. bfloat16 has many such.
OUTPUT_TOLERANCE, GRADIENT_TOLERANCE, BFLOAT16_TOLERANCE = 1e-4, 1e-2, 0.25


class Finding(NamedTuple):
    case: str
    verdict: str  # ok, FAIL or skipped
    outputs: float | None = None  # differences from the CPU
    gradients: float | None = None
    cpu_ms: float | None = None
    device_ms: float | None = None
    note: str = ""


def prove(device: torch.device, width: int = 768, hidden: int = 240) -> list[Finding]:
    return [_try(name, case, device) for name, case in cases(width, hidden)]


def _try(name: str, case: Case, device: torch.device) -> Finding:
    try:
        reference = case(torch.device("cpu"))
    except (ImportError, InputError) as error:
        missing = getattr(error.__cause__ or error, "name", None)
        return Finding(name, "skipped", note=f"needs {missing}" if missing else str(error))
    try:
        subject = case(device)
        outputs, gradients, mixed = map(_difference, _results(subject), _results(reference))
        times = _milliseconds(reference, "cpu"), _milliseconds(subject, device.type)
    except Exception as error:  # noqa: BLE001  # the other cases say how far it reaches
        return Finding(name, "FAIL", note=f"{type(error).__name__}: {error}".partition("\n")[0])
    # NaN passes none of these.
    agrees = outputs <= OUTPUT_TOLERANCE and gradients <= GRADIENT_TOLERANCE
    verdict = "ok" if agrees and mixed <= BFLOAT16_TOLERANCE else "FAIL"
    note = "" if mixed == gradients else f"gradients in bfloat16: {mixed:.0e}"
    return Finding(name, verdict, outputs, gradients, *times, note)


@whole_float32()
def _results(subject: Subject) -> tuple[Tensor, Tensor, Tensor]:
    """The outputs as in predicting, the gradients in float32, and those as in training."""
    subject.network.eval()
    with torch.no_grad():
        outputs = subject.outputs().cpu()
    modules = subject.network.train().modules()
    mixed = [own for own in modules if isinstance(own, RelationWeights | Encoder)]
    in_training = _gradients(subject)
    for module in mixed:
        module.eval()
    in_float32 = _gradients(subject) if mixed else in_training
    subject.network.train()
    return outputs, in_float32, in_training


def _gradients(subject: Subject) -> Tensor:
    weights = [own for own in subject.network.parameters() if own.requires_grad]
    found = torch.autograd.grad(loss_of(subject.outputs()), weights, materialize_grads=True)
    return torch.cat([own.flatten() for own in found]).cpu()


def _difference(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).norm() / expected.norm())


def _milliseconds(subject: Subject, kind: str) -> float:
    """The median of a few steps, after one that sets things up."""
    seconds = []
    for _ in range(2 if kind == "cpu" else 8):
        started = time.perf_counter()
        subject.step()
        if kind == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds[1:])


def _describe() -> dict[str, Any]:
    torch.set_num_threads(2)  # with one, training on the CPU would keep no gradients
    capability = ".".join(map(str, torch.cuda.get_device_capability()))
    versions = f"torch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    return {"about": f"capability {capability}, {versions}", "found": prove(torch.device("cuda"))}


if __name__ == "__main__":
    print(json.dumps(_describe()))
