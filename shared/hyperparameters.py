"""The settings of one training."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Hyperparameters:
    """Those with a default are for some models only, or rarely wanted."""

    hidden: int
    lr: float
    batch_size: int
    dropout: float
    optimiser: str
    schedule: str
    weight_decay: float
    label_smoothing: float
    epochs: int
    class_weights: str = "none"
    layer: str = "gcn"
    reverse_edges: bool = False
    self_loops: bool = False
    edge_labels: bool = True
    layers: int = 2
    bilstm: bool = False
    tag_width: int = 0
    mask_entities: bool = False
    pooling_l2: float = 0

    @property
    def switches(self) -> dict[str, bool]:
        return {
            name: getattr(self, name) for name in ("reverse_edges", "self_loops", "edge_labels")
        }

    @classmethod
    def among(cls, params: Mapping[str, Any]) -> "Hyperparameters":
        """A run's parameters also say how its graph and features were made."""
        return cls(**{f.name: params[f.name] for f in fields(cls) if f.name in params})
