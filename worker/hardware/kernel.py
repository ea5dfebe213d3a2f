"""A product with a known answer. As a program, it tries the one GPU that it can see."""

import ctypes
import json
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from recli.shared.errors import RecliError

# The first driver of each major CUDA, and the oldest cards that it compiles for.
_FIRST_DRIVER = {12: 525, 13: 580}
_OLDEST_CARDS = {12: (5, 0), 13: (7, 5)}
_NEWEST_FOR_CUDA_12_6 = (9, 0)
_LAST_TORCH_FOR_CUDA_12_6 = "2.14.1"


def check_product(device: torch.device) -> None:
    """Of small whole numbers, which every precision gets exactly."""
    left, right = np.random.default_rng(0).integers(-3, 4, (2, 64, 64))
    factors = [torch.tensor(own, dtype=torch.float32, device=device) for own in (left, right)]
    found = (factors[0] @ factors[1]).relu().cpu().numpy()
    if not np.array_equal(found, (left @ right).clip(min=0)):
        answer = "NaN" if np.isnan(found).any() else "a wrong answer"
        raise RecliError(f"It gave {answer} for a small matrix product.")


def remedy(version: str, built_for: int, driver: int, card: tuple[int, int] | None) -> str:
    """`built_for` and `driver` are major versions of CUDA, and `card` is a compute capability."""
    release = version.partition("+")[0]
    older = f"install torch=={_LAST_TORCH_FOR_CUDA_12_6}+cu126, as PyTorch's own install page shows"
    if 0 < driver < built_for:
        update = f"update the driver to {_FIRST_DRIVER.get(built_for, 'the latest')} or newer"
        either = f"Either {older}, or {update}." if driver == 12 else f"{update.capitalize()}."
        return (
            f"This torch is built for CUDA {built_for}, and the driver has only {driver}. {either}"
        )
    if card and card < _OLDEST_CARDS[12]:
        return "The card is too old for any torch that recli runs on."
    if card and card < _OLDEST_CARDS.get(built_for, _OLDEST_CARDS[13]):
        return f"This torch has no kernels for a card of that age: {older}."
    if card and card > _NEWEST_FOR_CUDA_12_6 and built_for < 13:
        return f"This torch may be too old for the card: install torch=={release}+cu130."
    return "Check it with nvidia-smi."


def _driver() -> int:
    version = ctypes.c_int()
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def _try_card() -> dict[str, Any]:
    name, capability = "", None
    try:
        name, capability = torch.cuda.get_device_name(0), torch.cuda.get_device_capability(0)
        check_product(torch.device("cuda"))
        return {"name": name, "megabytes": torch.cuda.mem_get_info()[0] // 10**6}
    except Exception as error:  # noqa: BLE001  # torch's errors for this share no base class
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        built_for = int((torch.version.cuda or "0").partition(".")[0])
        advice = remedy(torch.__version__, built_for, _driver(), capability)
        return {"name": name, "problem": f"{cause}. {advice}"}


if __name__ == "__main__":
    print(json.dumps(_try_card()))
