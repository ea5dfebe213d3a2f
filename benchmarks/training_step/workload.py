"""The graphs and settings of each case, in a form that every interpreter can read."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.generated import random_roles
from recli.shared.specs.models import GnnConfig
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.generated import random_parses
from recli.worker.inputs.graph import Graph
from recli.worker.inputs.parses import Parses
from recli.worker.pipeline.graphs.building import build_graph

GRAPHS = ("chain", "fully", "syn", "highsyn", "sem", "fully+syn")
FEATURES = {"bert": (768, 240), "glove": (100, 120)}  # the widths of the input and the layers
SENTENCES, LABELS = 2048, 19


class Case(NamedTuple):
    layer: str
    features: str
    graph: str

    @property
    def width(self) -> int:
        return FEATURES[self.features][0]

    @property
    def config(self) -> GnnConfig:
        return GnnConfig(
            layer=self.layer,
            hidden=FEATURES[self.features][1],
            lr=1e-3,
            batch_size=64,
            dropout=0.3,
            optimiser="adamw",
            schedule="constant",
            weight_decay=0.01,
            label_smoothing=0,
            epochs=1,
            reverse_edges=True,
            self_loops=True,
        )


def write_graphs(folder: Path, parses: Parses, roles: Graph) -> Path:
    for name in GRAPHS:
        arrays, meta = ExampleGraphs.of(parses, build_graph(name, parses, {"sem": roles})).stored()
        np.savez(folder / name, allow_pickle=False, **arrays)
        (folder / f"{name}.json").write_text(json.dumps(meta))
    return folder


def read_graphs(folder: Path, name: str) -> ExampleGraphs:
    meta = json.loads((folder / f"{name}.json").read_text())
    return ExampleGraphs.from_stored(dict(np.load(folder / f"{name}.npz")), meta)


def write_generated(folder: Path) -> Path:
    """Sentences about as long as SemEval's."""
    random = np.random.default_rng(0)
    parses = random_parses(4 + random.gamma(4, 3.8, SENTENCES).astype(int), random)
    return write_graphs(folder, parses, random_roles(parses, random))
