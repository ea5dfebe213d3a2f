"""The settings of one training."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hyperparameters:
    layer: str
    hidden: int
    lr: float
    batch_size: int
    dropout: float
    schedule: str
    weight_decay: float
    label_smoothing: float
    reverse_edges: bool
    self_loops: bool
    edge_labels: bool
    epochs: int
