"""Published scores, to show beside ours on the dataset that they were measured on."""

CITATION = "Blum, Nolano, Ell and Cimiano; averaging unstated"

# F1 on SemEval's test set with the model `gnn`, for GloVe and for BERT.
_SEMEVAL = {
    "chain": (0.686, 0.715),
    "fully": (0.656, 0.690),
    "syn": (0.756, 0.786),
    "highsyn": (0.752, 0.766),
    "chain+syn": (0.752, 0.776),
    "fully+syn": (0.760, 0.776),
    "chain+highsyn": (0.745, 0.761),
    "fully+highsyn": (0.742, 0.771),
}


def published_f1(source: str, model: str, graph: str, features: str, kg: str) -> float | None:
    """`source` is what --dataset said, so a user's own file named semeval.csv gets none."""
    if (source.lower(), model, kg) != ("semeval", "gnn", "none"):
        return None
    return dict(zip(("glove", "bert"), _SEMEVAL.get(graph, ()), strict=False)).get(features)
