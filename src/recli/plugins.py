"""What a plug-in is written with. docs/extending.md has an example of each kind.

The names that need torch load it when they are imported.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from recli.shared.datasets.example import Sentence
from recli.shared.datasets.records import Entry, Record
from recli.shared.errors import InputError
from recli.shared.metrics import Metric
from recli.shared.registry import Plugin, Reader
from recli.shared.resources import GpuGain
from recli.shared.specs.models import GraphConfig, InputSize, ModelConfig
from recli.shared.specs.settings import Range, setting
from recli.shared.text import TextFile
from recli.worker.inputs.graph import Graph
from recli.worker.inputs.parses import ROOT, Parses

if TYPE_CHECKING:
    from recli.worker.inputs.batches import Batch, Reach
    from recli.worker.inputs.receptive_field import Block
    from recli.worker.models.backends.dropout import dropout
    from recli.worker.models.layers.layer import Layer
    from recli.worker.models.layers.stack import GraphLayers
    from recli.worker.models.network import Network, Shape

__all__ = [
    "ROOT",
    "Batch",
    "Block",
    "Entry",
    "GpuGain",
    "Graph",
    "GraphConfig",
    "GraphLayers",
    "InputError",
    "InputSize",
    "Layer",
    "Metric",
    "ModelConfig",
    "Network",
    "Parses",
    "Plugin",
    "Range",
    "Reach",
    "Reader",
    "Record",
    "Sentence",
    "Shape",
    "TextFile",
    "dropout",
    "setting",
]

_MODULES = {
    **dict.fromkeys(("Batch", "Reach"), "inputs.batches"),
    **dict.fromkeys(("Network", "Shape"), "models.network"),
    "Block": "inputs.receptive_field",
    "dropout": "models.backends.dropout",
    "Layer": "models.layers.layer",
    "GraphLayers": "models.layers.stack",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'recli.plugins' has no attribute {name!r}")
        return getattr(import_module(f"recli.worker.{_MODULES[name]}"), name)
