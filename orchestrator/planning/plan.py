"""Turns a spec into cells and jobs. Nothing is queued here."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from recli.orchestrator.planning.defaults import with_defaults, with_knowledge_defaults
from recli.orchestrator.planning.input_jobs import InputJobs
from recli.orchestrator.planning.work import PlannedCell, Work
from recli.orchestrator.sources.kg_import import KnowledgeSource, ShowImport, find_knowledge
from recli.orchestrator.sources.named import Source, read_sources
from recli.orchestrator.sources.semantic_graphs import SemanticSources
from recli.shared.datasets.dataset import Dataset, load_dataset
from recli.shared.datasets.labels import Scoring
from recli.shared.downloads.parsers import resolve_parser
from recli.shared.errors import InputError
from recli.shared.names import Axes
from recli.shared.registry import LAYERS, METRICS, MODELS
from recli.shared.site import Site
from recli.shared.specs.grid import GridSpec
from recli.shared.specs.jobs import FinalJob, Outline, TrialJob
from recli.shared.specs.models import GraphConfig, InputSize, ModelConfig, Situation
from recli.shared.specs.recipe import Recipe, nearest_in
from recli.shared.specs.settings import Params
from recli.shared.store.database import Database
from recli.shared.text import storable
from recli.shared.versions import STAGE_VERSIONS

MAX_JOBS = 200_000

# What each part of a graph adds to the time of an epoch. A dependency tree adds 0.6.
_DENSITY = {"none": 0, "random": 0.05, "chain": 0.05, "fully": 0.5, "highsyn": 1.1}
# And about how many edge types. A dependency tree or a semantic graph has some 45.
_EDGE_TYPES = {"none": 0, "random": 1, "chain": 1, "fully": 1, "highsyn": 47}
_BYTES_PER_TOKEN = 250  # of a training's labels and indices, for each part of its graph


@dataclass(frozen=True)
class Plan(Work):
    spec: GridSpec  # with every default filled in
    dataset: Dataset
    sources: dict[str, str]  # for each semantic graph, where it comes from
    scoring: Scoring


def plan_in(database: Database, spec: GridSpec, show: ShowImport, rows: object = None) -> Plan:
    """With what is registered in the database. A knowledge graph's file is imported first."""
    source = with_knowledge_defaults(spec).kg_source
    knowledge = partial(find_knowledge, database, source, show, spec.encoding) if source else None
    return plan_grid(spec, database.site, read_sources(database), knowledge, rows)


def plan_grid(
    spec: GridSpec,
    site: Site,
    registered: Sequence[Source] = (),
    knowledge: Callable[[], KnowledgeSource] | None = None,
    rows: object = None,
) -> Plan:
    """`rows` are a dataset in memory, which stands in for the spec's."""
    source = spec.dataset if rows is None else rows
    dataset = load_dataset(source, spec.split_seed, site, spec.reading, spec.sample)
    scoring = Scoring.of(dataset.labels(), spec.metric, spec.negative_label)
    sources = SemanticSources(registered, dataset.sentences_hash, site, spec.srl, spec.srl_archive)
    spec = with_defaults(with_knowledge_defaults(spec), sources, scoring)
    axes: list[list[Any]] = [
        *(axis or [] for axis in (spec.models, spec.graphs, spec.features, spec.kg)),
        *spec.vary.values(),
    ]
    if (size := math.prod(map(len, axes)) * ((spec.trials or 0) + spec.seeds)) > MAX_JOBS:
        raise InputError(
            f"This grid has {size:,} training jobs, and the limit is {MAX_JOBS:,}. "
            "Submit it in parts, or ask for fewer trials or seeds."
        )
    inputs = InputJobs(dataset, site, resolve_parser(spec.parser), sources, knowledge)
    cells: dict[str, PlannedCell] = {}
    for model, graph, features, kg, *values in itertools.product(*axes):
        varied = dict(zip(spec.vary, values, strict=True))
        config = MODELS[model]
        if config.needs_knowledge and kg == "none":
            continue
        if not issubclass(config, GraphConfig):  # it reads no graph, and no path
            graph, kg = "", kg.replace("path", "nodes") if config.needs_knowledge else "none"
        cell = _cell(spec, dataset, inputs, Axes(model, graph, features, kg, varied))
        cells.setdefault(cell.recipe.key, cell)
    paths = {
        key: storable(path) for key in ("dataset", "kg_source") if (path := getattr(spec, key))
    }
    columns = {
        "dataset": dataset.name,
        "dataset_hash": dataset.hash,
        "metric": spec.metric,
        "negative_label": spec.negative_label,
        "spec": spec.model_dump() | paths | {"benchmark": dataset.benchmark},
        "skipped": dataset.skipped or None,
    }
    work = (dataset.examples, list(inputs.jobs.values()), list(cells.values()))
    return Plan(spec.name, columns, *work, spec, dataset, inputs.sources, scoring)


def _cell(spec: GridSpec, dataset: Dataset, inputs: InputJobs, axes: Axes) -> PlannedCell:
    """A setting that the model or the features lack is left out, so such cells coincide."""
    model, given, size = MODELS[axes.model], spec.set | axes.varied, dataset.sizes["train"]
    at = Situation(spec.preset, axes.features, axes.kg, size, dataset.has_types)
    params = model.defaults(at, given.get("optimiser"))
    params |= (chosen := {key: value for key, value in given.items() if key in params})
    axes = replace(axes, varied={key: value for key, value in axes.varied.items() if key in chosen})

    config, masked = model.of(params), bool(params.get("mask_entities"))
    shards, ready, layers = inputs.features(axes.features, config.encoder_layers, masked)
    entities = inputs.entities(axes.kg, axes.features, config) if axes.kg != "none" else None
    prune = steps if isinstance(steps := params.get("prune"), int) else None
    built = inputs.graph(axes.graph or "none", prune, entities.nodes if entities else None)

    searched = model.search_space(params) | spec.search if spec.trials else {}
    space = {key: v for key, v in searched.items() if key in params and key not in chosen}
    starts: list[Params] = []
    for changed in (params, *model.rivals(params)):
        start = {key: nearest_in(values, (params | changed)[key]) for key, values in space.items()}
        if start not in starts:
            starts.append(start)
    choices = space.get("layer", [params.get("layer", "gcn")])
    plugins = LAYERS.owners(*choices if isinstance(choices, list) else ())
    recipe = Recipe(
        plugins=tuple(sorted(plugins | MODELS.owners(axes.model) | METRICS.owners(spec.metric))),
        version=STAGE_VERSIONS["train"],
        model=axes.model,
        dataset_hash=dataset.hash,
        metric=str(spec.metric),
        negative_label=spec.negative_label,
        graph=built,
        features=shards + ([entities.vectors] if entities else []),
        fixed={key: value for key, value in params.items() if key not in space} | layers,
        space=space,
        starts=starts,
    )
    # No run is trained, and so no result is shown, without its audit.
    needs = [built, ready] + ([entities.vectors, entities.audit] if entities else [])
    seconds = 1 + _seconds_per_example(axes) * size * config.epochs
    cost_class, memory = (
        f"train {axes.model} {axes.features}",
        _memory(config, axes, inputs, dataset),
    )
    outline = Outline(axes.title(), needs, seconds, cost_class, memory, model.gpu_gain)
    each: dict[str, Any] = {"recipe": recipe.key, "cell": outline, "plugins": recipe.plugins}
    trials = int(min(spec.trials or 0, recipe.space_size)) if space else 0
    return PlannedCell(
        **vars(axes),
        recipe=recipe,
        audit_job=entities.audit if entities else None,
        trials=[TrialJob(**each, index=index) for index in range(trials)],
        finals=[FinalJob(**each, trials=trials, seed=n + 1) for n in range(spec.seeds)],
    )


def _seconds_per_example(axes: Axes) -> float:
    density = 0.4 + sum(_DENSITY.get(part, 0.6) for part in axes.graph.split("+"))
    return (1.2e-4 if axes.features == "glove" else 5e-4) * density if axes.graph else 3e-5


def _memory(config: ModelConfig, axes: Axes, inputs: InputJobs, dataset: Dataset) -> float:
    parts, nodes = axes.graph.split("+"), inputs.tokens / len(dataset.examples)
    types = sum(_EDGE_TYPES.get(part, 45) for part in parts)
    try:
        width = inputs.width(axes.features)
    except InputError:  # its configuration has another name for it, which transformers knows
        width = inputs.width("bert")
    size = InputSize(width, nodes, types)
    return 100 + config.megabytes(size) + inputs.tokens * len(parts) * _BYTES_PER_TOKEN / 1e6
