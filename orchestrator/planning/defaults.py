"""Fills in what a spec leaves to the preset and the dataset."""

import itertools
from typing import Any

from recli.orchestrator.sources.semantic_graphs import SemanticSources
from recli.shared.datasets.labels import Scoring
from recli.shared.errors import InputError
from recli.shared.names import KNOWLEDGE_FEATURES, PAPER_GRAPHS
from recli.shared.registry import MODELS
from recli.shared.specs.grid import GridSpec
from recli.shared.specs.models import Reads, Situation
from recli.shared.specs.settings import settings_of

_USUAL = {"models": ["gnn"], "graphs": PAPER_GRAPHS, "features": ["bert", "glove"], "trials": 8}
_DEMO = {"graphs": ["none", "syn", "sem"], "features": ["bert"], "trials": 4}
# Each of these runs takes as long as a frozen model's whole search, many times over.
_WITH_TRAINED_ENCODER = {"graphs": ["none", "syn"], "features": ["bert"], "trials": 0}


def with_knowledge_defaults(spec: GridSpec) -> GridSpec:
    """Settles `kg` and `kg_source`, which need no dataset."""
    is_demo, usual = spec.dataset.lower() == "demo", {"kg": ["none"]}
    if spec.kg_source and spec.preset == "paper":
        usual = {"kg": list(KNOWLEDGE_FEATURES), "models": ["words-mlp", "kg-mlp", "gnn"]}
    elif spec.kg_source:
        usual = {"kg": ["none", *["wikidata-nodes"] * (spec.preset != "best"), "wikidata-path"]}
    elif is_demo and not (spec.graphs or spec.models or spec.preset):
        usual = {"kg": ["none", "wikidata-path"]}
    if spec.kg_source and spec.preset != "thesis":
        usual["graphs"] = ["fully+syn"]  # the paper adds knowledge to this graph alone
    spec = _filled(spec, usual)
    for model in spec.models or ():
        if MODELS[model].needs_knowledge and spec.kg == ["none"]:
            remedy = "Give --kg-source, or --kg wordnet-nodes."
            raise InputError(f"{model} reads a knowledge graph. {remedy}")
    if not any(kg.startswith("wikidata") for kg in spec.kg or ()):
        return spec.model_copy(update={"kg_source": None})
    return _filled(spec, {"kg_source": "demo" if is_demo else None})


def _filled(spec: GridSpec, usual: dict[str, Any]) -> GridSpec:
    return spec.model_copy(update={k: v for k, v in usual.items() if getattr(spec, k) is None})


def with_defaults(spec: GridSpec, sources: SemanticSources, scoring: Scoring) -> GridSpec:
    metric, negative = scoring.metric, scoring.negative_label
    has_baselines = not (spec.models or spec.graphs or spec.preset)
    spec = with_knowledge_defaults(spec)
    usual = _USUAL | {"metric": metric} | (_DEMO if spec.dataset.lower() == "demo" else {})
    if any(MODELS[model].reads == Reads.PIECES for model in spec.models or ()):
        usual |= _WITH_TRAINED_ENCODER
    if spec.preset:
        usual["trials"] = 0
    vary = spec.vary
    if spec.preset == "thesis":
        usual |= {"models": ["pooled-gcn"], "graphs": ["syn", *sources.available()]}
        usual["features"] = ["glove"]
        if "self_loops" not in spec.set | spec.vary | spec.search:
            vary = {"self_loops": [True, False], **vary}
    spec = _filled(spec, usual).model_copy(update={"negative_label": negative, "vary": vary})
    if has_baselines:
        graphs = list(dict.fromkeys(["none", *(spec.graphs or ())]))
        spec = spec.model_copy(update={"models": [*(spec.models or ()), "bow"], "graphs": graphs})
    _refuse_idle_settings(spec)
    return spec


def _refuse_idle_settings(spec: GridSpec) -> None:
    models = spec.models or []
    used = {
        key
        for model, kg, graph in itertools.product(models, spec.kg or [], spec.graphs or [])
        for key in MODELS[model].defaults(Situation(None, "bert", kg, 1, False, graph))
    }
    if key := min({*spec.set, *spec.vary, *spec.search} - used, default=""):
        flag, values = ("--kg", spec.kg or []) if key.startswith("kg_") else ("--models", models)
        if flag == "--models" and any(key in settings_of(MODELS[model]) for model in models):
            flag, values = "--graphs", spec.graphs or []
        raise InputError(
            f"{key} is not a setting of {flag} {','.join(values)}. Leave it out, or change {flag}."
        )
