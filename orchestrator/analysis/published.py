"""Published scores, to show beside ours on the dataset that they were measured on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_Table = dict[str, tuple[tuple[float, ...], ...]]

_PAPER = "F1 by Blum, Nolano, Ell and Cimiano; averaging unstated"
CITATIONS = {
    "semeval": _PAPER,
    "fewrel": _PAPER,
    "trex": _PAPER,
    "tacred": "micro-F1 of one run by Hanneman, with the second experiment's in brackets",
}

# The paper's F1 with GloVe and with BERT, on SemEval, FewRel and T-REx.
_GRAPHS: _Table = {
    "chain": ((0.686, 0.715), (0.440, 0.703), (0.351, 0.689)),
    "fully": ((0.656, 0.690), (0.484, 0.699), (0.366, 0.693)),
    "syn": ((0.756, 0.786), (0.566, 0.754), (0.406, 0.697)),
    "sem": ((0.705, 0.745), (0.388, 0.667), (0.330, 0.663)),
    "highsyn": ((0.752, 0.766), (0.594, 0.745), (0.433, 0.674)),
    "chain+syn": ((0.752, 0.776), (0.571, 0.750), (0.420, 0.714)),
    "chain+sem": ((0.746, 0.777), (0.516, 0.723), (0.389, 0.688)),
    "fully+syn": ((0.760, 0.776), (0.611, 0.764), (0.450, 0.714)),
    "fully+sem": ((0.716, 0.748), (0.489, 0.708), (0.390, 0.687)),
    "syn+sem": ((0.764, 0.786), (0.574, 0.753), (0.426, 0.699)),
    "chain+highsyn": ((0.745, 0.761), (0.574, 0.745), (0.431, 0.761)),
    "fully+highsyn": ((0.742, 0.771), (0.603, 0.750), (0.431, 0.666)),
    "highsyn+sem": ((0.751, 0.771), (0.577, 0.743), (0.424, 0.645)),
    "chain+syn+sem": ((0.759, 0.781), (0.583, 0.751), (0.436, 0.697)),
    "fully+syn+sem": ((0.768, 0.785), (0.608, 0.753), (0.453, 0.658)),
    "chain+highsyn+sem": ((0.741, 0.768), (0.578, 0.745), (0.430, 0.653)),
    "fully+highsyn+sem": ((0.754, 0.764), (0.586, 0.746), (0.427, 0.646)),
}
_KNOWLEDGE: _Table = {
    "words-mlp": ((), (0.277, 0.382), (0.082, 0.239)),
    "kg-mlp": ((), (0.597, 0.664), (0.438, 0.506)),
    "wikidata-nodes": ((), (0.784, 0.820), (0.661, 0.746)),
    "wikidata-path": ((), (0.835, 0.859), (0.685, 0.791)),
    "wordnet-nodes": ((), (0.684, 0.763), (0.561, 0.729)),
}
# Entries that look like misprints: they repeat another row, or exceed their precision and recall.
_DOUBTFUL = {
    ("fewrel", "highsyn", "glove"),
    ("trex", "chain+highsyn", "bert"),
    ("fewrel", "words-mlp", "bert"),
    ("trex", "wikidata-nodes", "bert"),
}
# The thesis's two experiments on TACRED, by graph and by whether it has self-loops.
_THESIS = {
    ("syn", True): (0.509, 0.591),
    ("dm", True): (0.519, None),
    ("pas", True): (0.542, None),
    ("psd", True): (0.542, 0.569),
    ("dm", False): (0.612, None),
    ("pas", False): (0.605, None),
    ("psd", False): (0.598, 0.592),
}


class Published(NamedTuple):
    f1: float | None = None
    second_f1: float | None = None
    is_doubtful: bool = False


def published(
    dataset: str, model: str, graph: str, features: str, kg: str, params: Mapping[str, Any]
) -> Published:
    """`dataset` is a `Dataset.benchmark`, so a subset or a user's own semeval.csv gets none."""
    if params.get("prune", "none") != "none" or features not in ("glove", "bert"):
        return Published()
    if (dataset, model, features, kg) == ("tacred", "pooled-gcn", "glove", "none"):
        is_plain = params.get("layer", "gcn") == "gcn" and not params.get("bilstm")
        return Published(
            *_THESIS.get((graph, params.get("self_loops", True)), ()) if is_plain else ()
        )
    row = {
        ("gnn", graph, "none"): graph,
        ("gnn", "fully+syn", kg): kg if kg != "none" else graph,
        ("words-mlp", "", "none"): model,
        ("kg-mlp", "", "wikidata-nodes"): model,
    }.get((model, graph, kg), "")
    scores = dict(
        zip(("semeval", "fewrel", "trex"), (_GRAPHS | _KNOWLEDGE).get(row, ()), strict=False)
    )
    if not (pair := scores.get(dataset)):
        return Published()
    return Published(pair[features == "bert"], None, (dataset, row, features) in _DOUBTFUL)
