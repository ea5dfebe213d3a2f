"""The weights of a network that trains a part of an encoder."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

from recli.shared.specs.finetune import FinetuneConfig


def parameter_groups(
    config: FinetuneConfig, head: Iterable[nn.Module], layers: list[nn.Module]
) -> list[dict[str, Any]]:
    """Each of the encoder's `layers` has a lower rate than the one above it."""
    parts: list[tuple[nn.Module, float]] = [(nn.ModuleList(head), config.head_lr)]
    for depth, layer in enumerate(reversed(layers)):
        parts.append((layer, config.lr * config.layer_decay**depth))
    return [
        {"params": weights, "lr": lr, "weight_decay": config.weight_decay * decays}
        for module, lr in parts
        for decays in (True, False)
        if (
            weights := [
                w for w in module.parameters() if w.requires_grad and (w.ndim > 1) == decays
            ]
        )
    ]


def leave_out_frozen(network: nn.Module) -> None:
    """What is frozen is the published encoder's, and is never stored."""
    network.register_state_dict_post_hook(_without_frozen)
    network.register_load_state_dict_post_hook(_not_missing_frozen)


def _frozen(network: nn.Module) -> set[str]:
    weights = network.named_parameters(remove_duplicate=False)
    fixed = {name for name, weight in weights if not weight.requires_grad}
    return fixed | {name for name, _ in network.named_buffers() if name.startswith("encoder.")}


def _without_frozen(network: nn.Module, state: dict[str, Tensor], *_: object) -> None:
    for name in _frozen(network):
        state.pop(name, None)


def _not_missing_frozen(network: nn.Module, found: Any) -> None:
    found.missing_keys[:] = {*found.missing_keys} - _frozen(network)
