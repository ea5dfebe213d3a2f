"""Turns a spec into cells and jobs. Nothing is queued here."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from orchestrator import defaults
from orchestrator.completion import with_defaults, with_knowledge_defaults
from orchestrator.defaults import Params
from orchestrator.knowledge import KnowledgeSource, ShowImport, find_knowledge
from orchestrator.planned import PlannedCell, PlannedJob, Work
from orchestrator.preparation import Preparation
from orchestrator.recipe import Recipe, nearest_in
from orchestrator.semantics import SemanticSources
from orchestrator.sources import Source, read_sources
from shared.catalog import BASELINES
from shared.datasets.dataset import Dataset, load_dataset
from shared.datasets.labels import Scoring
from shared.datasets.text import storable
from shared.downloads.parsers import resolve_parser
from shared.errors import InputError
from shared.hashing import content_key
from shared.settings import Settings
from shared.spec import GridSpec
from shared.store.database import Database
from shared.versions import STAGE_VERSIONS

MAX_JOBS = 200_000

# What each part of a graph adds to the time of an epoch. A dependency tree adds 0.6.
_DENSITY = {"none": 0, "random": 0.05, "chain": 0.05, "fully": 0.5, "highsyn": 1.1}


@dataclass(frozen=True)
class Plan(Work):
    spec: GridSpec  # with every default filled in
    dataset: Dataset
    sources: dict[str, str]  # for each semantic graph, where it comes from
    scoring: Scoring


def plan_in(database: Database, spec: GridSpec, show: ShowImport) -> Plan:
    """With what is registered in the database. A knowledge graph's file is imported first."""
    source = with_knowledge_defaults(spec).kg_source
    knowledge = partial(find_knowledge, database, source, show, spec.encoding) if source else None
    return plan_grid(spec, database.settings, read_sources(database), knowledge)


def plan_grid(
    spec: GridSpec,
    settings: Settings,
    registered: Sequence[Source] = (),
    knowledge: Callable[[], KnowledgeSource] | None = None,
) -> Plan:
    dataset = load_dataset(spec.dataset, spec.split_seed, settings, spec.reading, spec.sample)
    scoring = Scoring.of(dataset.labels(), spec.metric, spec.negative_label)
    sources = SemanticSources(
        registered, dataset.sentences_hash, settings, spec.srl, spec.srl_archive
    )
    spec = with_defaults(with_knowledge_defaults(spec), dataset, sources, scoring)
    axes: list[list[Any]] = [
        *(axis or [] for axis in (spec.models, spec.graphs, spec.features, spec.kg)),
        *spec.vary.values(),
    ]
    if (size := math.prod(map(len, axes)) * ((spec.trials or 0) + spec.seeds)) > MAX_JOBS:
        raise InputError(
            f"This grid has {size:,} training jobs, and the limit is {MAX_JOBS:,}. "
            "Submit it in parts, or ask for fewer trials or seeds."
        )
    preparation = Preparation(dataset, settings, resolve_parser(spec.parser), sources, knowledge)
    cells: dict[str, PlannedCell] = {}
    for model, graph, features, kg, *values in itertools.product(*axes):
        varied = dict(zip(spec.vary, values, strict=True))
        if model == "kg-mlp" and kg == "none":
            continue
        if model in BASELINES:  # they read no graph, and no path
            graph, kg = "", kg.replace("path", "nodes") if model == "kg-mlp" else "none"
        cell = _cell(spec, dataset, preparation, model, graph, features, kg, varied)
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
    jobs = list(preparation.jobs.values())
    return Plan(
        spec.name,
        columns,
        dataset.examples,
        jobs,
        list(cells.values()),
        spec,
        dataset,
        preparation.sources,
        scoring,
    )


def _cell(
    spec: GridSpec,
    dataset: Dataset,
    preparation: Preparation,
    model: str,
    graph: str,
    features: str,
    kg: str,
    varied: Params,
) -> PlannedCell:
    """A setting that the model or the features lack is left out, so such cells coincide."""
    settings = defaults.default_settings(
        model, spec.preset, features, dataset, spec.set | varied, kg
    )
    chosen = {key: value for key, value in (spec.set | varied).items() if key in settings}
    settings |= chosen
    layers, masked = str(settings.get("encoder_layers", "")), bool(settings.get("mask_entities"))
    encoded = preparation.features(features, layers, masked)
    prune = settings.get("prune")
    knowledge = preparation.knowledge(kg, features, settings) if kg != "none" else None
    built = preparation.graph(
        graph or "none", prune if isinstance(prune, int) else None, kg, knowledge
    )

    searched = defaults.search_space(model, settings) | spec.search if spec.trials else {}
    space = {key: v for key, v in searched.items() if key in settings and key not in chosen}
    starts: list[Params] = []
    for point in defaults.starting_points(model, settings):
        start = {key: nearest_in(values, point[key]) for key, values in space.items()}
        if start not in starts:
            starts.append(start)
    recipe = Recipe(
        version=STAGE_VERSIONS["train"],
        model=model,
        dataset_hash=dataset.hash,
        metric=str(spec.metric),
        negative_label=spec.negative_label,
        graph=built,
        features=encoded.shards + ([knowledge.vectors] if knowledge else []),
        fixed={key: value for key, value in settings.items() if key not in space} | encoded.params,
        space=space,
        starts=starts,
    )
    varied = {key: value for key, value in varied.items() if key in chosen}
    cell = PlannedCell(
        model, graph, features, kg, varied, recipe, built, knowledge.audit if knowledge else None
    )
    # No run is trained, and so no result is shown, without its audit.
    needs = [built, encoded.ready] + ([knowledge.vectors, knowledge.audit] if knowledge else [])
    return replace(cell, jobs=_training_jobs(cell, needs, spec, dataset))


def _training_jobs(
    cell: PlannedCell, needs: list[str], spec: GridSpec, dataset: Dataset
) -> list[PlannedJob]:
    recipe = cell.recipe
    trials = int(min(spec.trials or 0, recipe.space_size)) if recipe.space else 0
    density = 0.4 + sum(_DENSITY.get(part, 0.6) for part in cell.graph.split("+"))
    per_example = (1.2e-4 if cell.features == "glove" else 5e-4) * density
    per_example = 3e-5 if cell.model in BASELINES else per_example
    cost = 1 + per_example * dataset.sizes["train"] * int(recipe.fixed["epochs"])

    def job(kind: str, title: str, rank: int, needs: list[str], **payload: int) -> PlannedJob:
        prunable = kind == "trial" and rank >= defaults.UNPRUNED_TRIALS
        return PlannedJob(
            key=content_key(kind, recipe.key, payload),
            kind=kind,
            title=f"{cell.name}, {title}",
            payload={"recipe": recipe.key, **payload},
            needs=needs,
            cost=cost / 2 if prunable else cost,
            cost_class=f"{'search' if prunable else 'train'} {cell.model} {cell.features}",
            queue="train",
            rank=rank,
        )

    # Ranked by their index, a cell's trials run one after another and can learn from each other.
    search = [job("trial", f"trial {i + 1}", i, needs, index=i) for i in range(trials)]
    searched = [trial.key for trial in search] or needs
    return search + [
        job("final", f"seed {seed}", trials + seed, searched, trials=trials, seed=seed)
        for seed in range(1, spec.seeds + 1)
    ]
