"""What a grid does where its user has not said."""

import math

from shared.catalog import BASELINES
from shared.datasets.dataset import Dataset
from shared.search_space import Dimension, Range, Value

Params = dict[str, Value]

GRAPHS = [  # the paper's 17
    *("chain", "fully", "syn", "sem", "highsyn"),
    *("chain+syn", "chain+sem", "fully+syn", "fully+sem", "syn+sem"),
    *("chain+highsyn", "fully+highsyn", "highsyn+sem"),
    *("chain+syn+sem", "fully+syn+sem", "chain+highsyn+sem", "fully+highsyn+sem"),
]
FEATURES = ["bert", "glove"]
TRIALS = 8
UNPRUNED_TRIALS = 2  # the first of `starting_points`

DEMO = {"graphs": ["none", "syn", "sem"], "features": ["bert"], "trials": 4}
DEMO_KG = ["none", "wikidata-path"]

# With a knowledge graph, the paper adds to this graph alone.
KNOWLEDGE_GRAPHS = ["fully+syn"]
KNOWLEDGE_KG = ["none", "wikidata-nodes", "wikidata-path"]

# The paper's space, with dropout, a schedule and rates above its 1e-3.
_SEARCH_SPACE: dict[str, Dimension] = {
    "layer": ["gcn", "rgcn", "rgat"],
    "hidden": [64, 120, 240],
    "lr": Range(low=1e-5, high=1e-2, log=True),
    "batch_size": [32, 64, 128],
    "dropout": [0.0, 0.1, 0.2, 0.3, 0.4, 0.5],
    "schedule": ["linear", "constant"],
    "reverse_edges": [True, False],
    "self_loops": [True, False],
    "edge_labels": [True, False],
}
_POOLED_SPACE: dict[str, Dimension] = {
    "layer": ["gcn", "sgc"],
    "hidden": [100, 200, 300],
    "lr": Range(low=1e-4, high=1e-2, log=True),
    "bilstm": [True, False],
    **{key: _SEARCH_SPACE[key] for key in ("dropout", "reverse_edges", "self_loops")},
}
_SGD_RATES = Range(low=0.03, high=1.0, log=True)

_PAPER: Params = {
    "layer": "rgcn",
    "optimiser": "adamw",
    "lr": 1e-4,
    "batch_size": 64,
    "dropout": 0.0,
    "schedule": "constant",
    "weight_decay": 0.0,
    "label_smoothing": 0.0,
    "class_weights": "none",
    "reverse_edges": True,
    "self_loops": True,
    "edge_labels": True,
    "prune": "none",
    "encoder_layers": "last",
}
_TUNED: Params = _PAPER | {
    "dropout": 0.3,
    "schedule": "linear",
    "weight_decay": 0.3,
    "encoder_layers": "upper",
}
_POOLED: Params = _TUNED | {
    "layer": "gcn",
    "layers": 2,
    "hidden": 200,
    "bilstm": False,
    "tag_width": 30,
    "pooling_l2": 0.003,
    "batch_size": 50,
}
_BASELINE: Params = {"hidden": 240, "lr": 2e-3, "dropout": 0.3, "epochs": 25}
_GRAPH_KEYS = ("layer", "reverse_edges", "self_loops", "edge_labels", "prune")
_WALKS: Params = {"kg_walks": 100, "kg_depth": 4}
_SGD: Params = {"optimiser": "sgd", "lr": 0.3, "weight_decay": 0.0}

# By model and preset: the settings for an encoder, and what differs for GloVe.
# Neither study gives a number of epochs; those are ours.
_SETTINGS: dict[tuple[str, str | None], tuple[Params, Params]] = {
    ("gnn", None): (
        _TUNED | {"hidden": 240, "lr": 1e-3, "epochs": 10},
        {"hidden": 120, "lr": 6e-3, "dropout": 0.2, "epochs": 25},
    ),
    ("gnn", "paper"): (_PAPER | {"hidden": 240, "epochs": 12}, {"hidden": 120, "epochs": 50}),
    ("pooled-gcn", None): (_POOLED | {"lr": 1e-3, "epochs": 10}, {"lr": 3e-3, "epochs": 25}),
    ("pooled-gcn", "thesis"): (_POOLED | _SGD | {"dropout": 0.5, "epochs": 30}, {}),
}
_SMALL_TRAIN_SET = 1280


def default_settings(
    model: str,
    preset: str | None,
    features: str,
    dataset: Dataset,
    chosen: Params,
    kg: str = "none",
) -> Params:
    """Every setting that the cell has. The rate suits the optimiser, if `chosen` names one."""
    like = "gnn" if model in BASELINES else model
    tuned = _for_features(_SETTINGS[like, None], features)
    settings = _for_features(_SETTINGS.get((like, preset), _SETTINGS[like, None]), features)
    if model in BASELINES:
        settings = {key: value for key, value in settings.items() if key not in _GRAPH_KEYS}
        settings |= {} if preset == "paper" else _BASELINE
    if kg != "none":
        settings |= _WALKS | ({"kg_hops": 2} if kg.startswith("wikidata") else {})
    if (optimiser := chosen.get("optimiser", settings["optimiser"])) != settings["optimiser"]:
        settings |= _SGD if optimiser == "sgd" else {key: tuned[key] for key in _SGD}
    if model == "pooled-gcn":  # without types, a mask would leave nothing of an entity
        settings["mask_entities"] = dataset.has_types
    # A small set gives few updates in an epoch, so it gets up to four times as many epochs.
    stretch = min(max(_SMALL_TRAIN_SET / dataset.sizes["train"], 1), 4)
    settings["epochs"] = math.ceil(int(settings["epochs"]) * stretch)
    return settings


def search_space(model: str, settings: Params) -> dict[str, Dimension]:
    space = _POOLED_SPACE if model == "pooled-gcn" else _SEARCH_SPACE
    return space | ({"lr": _SGD_RATES} if settings["optimiser"] == "sgd" else {})


def starting_points(model: str, settings: Params) -> list[Params]:
    """A study's first trials: the defaults, their strongest rival, and other variants."""
    cautious: Params = {"lr": float(settings["lr"]) / 2, "dropout": 0.4}
    variants: list[Params] = [{"edge_labels": False}, cautious, {"layer": "gcn"}, {"layer": "rgat"}]
    if model == "pooled-gcn":
        variants = [{"bilstm": True}, cautious, {"layer": "sgc"}]
    return [settings, *(settings | changed for changed in variants)]


def _for_features(choices: tuple[Params, Params], features: str) -> Params:
    settings = choices[0] | (choices[1] if features == "glove" else {})
    if features == "glove":
        del settings["encoder_layers"]
    return settings
