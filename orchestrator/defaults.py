"""What a grid does where its user has not said."""

import math

from shared.search_space import Dimension, Range, Value

Params = dict[str, Value]

GRAPHS = [
    *("chain", "fully", "syn", "highsyn"),
    *("chain+syn", "fully+syn", "chain+highsyn", "fully+highsyn"),
]
FEATURES = ["bert", "glove"]
TRIALS = 8

DEMO_GRAPHS = ["none", "chain", "syn", "fully+syn"]
DEMO_FEATURES = ["bert"]
DEMO_TRIALS = 4

# The negative classes of TACRED, SemEval and OpenNRE, in lower case. The first one found is used.
NEGATIVE_LABELS = ("no_relation", "no relation", "no-relation", "other", "na")

# The paper's space, with dropout, a schedule and rates above its 1e-3.
SEARCH_SPACE: dict[str, Dimension] = {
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

_PAPER: Params = {
    "layer": "rgcn",
    "lr": 1e-4,
    "batch_size": 64,
    "dropout": 0.0,
    "schedule": "constant",
    "weight_decay": 0.0,
    "label_smoothing": 0.0,
    "reverse_edges": True,
    "self_loops": True,
    "edge_labels": True,
}
_TUNED: Params = {**_PAPER, "dropout": 0.3, "schedule": "linear", "weight_decay": 0.3}

# By preset, and by whether the features are GloVe. The paper gives no epochs; those are ours.
_SETTINGS: dict[tuple[str | None, bool], Params] = {
    (None, False): {**_TUNED, "hidden": 240, "lr": 1e-3, "epochs": 10, "encoder_layers": "upper"},
    (None, True): {**_TUNED, "hidden": 120, "lr": 6e-3, "dropout": 0.2, "epochs": 25},
    ("paper", False): {**_PAPER, "hidden": 240, "epochs": 12, "encoder_layers": "last"},
    ("paper", True): {**_PAPER, "hidden": 120, "epochs": 50},
}
_SMALL_TRAIN_SET = 1280


def default_settings(preset: str | None, features: str, train_size: int) -> Params:
    settings = dict(_SETTINGS[preset, features == "glove"])
    # A small set gives few updates in an epoch, so it gets up to four times as many epochs.
    stretch = min(max(_SMALL_TRAIN_SET / train_size, 1), 4)
    settings["epochs"] = math.ceil(int(settings["epochs"]) * stretch)
    return settings


def starting_points(settings: Params) -> list[Params]:
    """A study's first trials: the defaults, a more cautious variant, and each other layer."""
    return [
        settings,
        {**settings, "lr": float(settings["lr"]) / 2, "dropout": 0.4},
        {**settings, "layer": "gcn"},
        {**settings, "layer": "rgat"},
    ]
