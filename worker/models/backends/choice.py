"""Which back end serves a device."""

import torch

from recli.worker.inputs import devices
from recli.worker.models.backends import kernels
from recli.worker.models.backends.relations import Backend, TiledBackend


def backend_for(device: torch.device, trains_with_adamw: bool = False) -> Backend:
    if device.type in devices.BATCHED_DEVICES:
        return TiledBackend()
    if trains_with_adamw and torch.get_num_threads() == 1 and kernels.can_compile():
        from recli.worker.models.backends.kernels.optimiser import CompiledBackend

        return CompiledBackend()
    return Backend()
