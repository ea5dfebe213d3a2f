"""Fills in what a spec leaves to the preset and the dataset."""

import itertools
from typing import Any

from orchestrator import defaults
from orchestrator.semantics import SemanticSources
from shared.catalog import BASELINES, KNOWLEDGE_FEATURES
from shared.datasets.dataset import Dataset
from shared.datasets.labels import Scoring
from shared.errors import InputError
from shared.spec import GridSpec


def with_knowledge_defaults(spec: GridSpec) -> GridSpec:
    """Settles `kg` and `kg_source`, which need no dataset."""
    is_demo, usual = spec.dataset.lower() == "demo", {"kg": ["none"]}
    if spec.kg_source and spec.preset == "paper":
        usual = {"kg": list(KNOWLEDGE_FEATURES), "models": [*BASELINES, "gnn"]}
    elif spec.kg_source:
        usual = {"kg": defaults.KNOWLEDGE_KG}
    elif is_demo and not (spec.graphs or spec.models or spec.preset):
        usual = {"kg": defaults.DEMO_KG}
    if spec.kg_source and spec.preset != "thesis":
        usual["graphs"] = defaults.KNOWLEDGE_GRAPHS
    spec = _filled(spec, usual)
    if "kg-mlp" in (spec.models or ()) and spec.kg == ["none"]:
        raise InputError("kg-mlp reads a knowledge graph. Give --kg-source, or --kg wordnet-nodes.")
    if not any(kg.startswith("wikidata") for kg in spec.kg or ()):
        return spec.model_copy(update={"kg_source": None})
    return _filled(spec, {"kg_source": "demo" if is_demo else None})


def _filled(spec: GridSpec, usual: dict[str, Any]) -> GridSpec:
    return spec.model_copy(update={k: v for k, v in usual.items() if getattr(spec, k) is None})


def with_defaults(
    spec: GridSpec, dataset: Dataset, sources: SemanticSources, scoring: Scoring
) -> GridSpec:
    metric, negative = scoring.metric, scoring.negative_label
    usual: dict[str, Any] = {"models": ["gnn"], "graphs": defaults.GRAPHS}
    usual |= {"features": defaults.FEATURES, "trials": defaults.TRIALS, "metric": metric}
    if spec.dataset.lower() == "demo":
        usual |= defaults.DEMO
    if spec.preset:
        usual["trials"] = 0
    vary = spec.vary
    if spec.preset == "thesis":
        usual |= {"models": ["pooled-gcn"], "graphs": ["syn", *sources.available()]}
        usual["features"] = ["glove"]
        if "self_loops" not in spec.set | spec.vary | spec.search:
            vary = {"self_loops": [True, False], **vary}
    spec = _filled(spec, usual).model_copy(update={"negative_label": negative, "vary": vary})
    _refuse_idle_settings(spec, dataset)
    return spec


def _refuse_idle_settings(spec: GridSpec, dataset: Dataset) -> None:
    models = spec.models or []
    used = {
        key
        for model, kg in itertools.product(models, spec.kg or [])
        for key in defaults.default_settings(model, None, "bert", dataset, {}, kg)
    }
    if key := min({*spec.set, *spec.vary, *spec.search} - used, default=""):
        flag, values = ("--kg", spec.kg or []) if key.startswith("kg_") else ("--models", models)
        raise InputError(
            f"{key} is not a setting of {flag} {','.join(values)}. Leave it out, or change {flag}."
        )
