"""Plans a grid's cells: each one's settings, search and jobs."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from recli.orchestrator.planning.estimates import training_outline
from recli.orchestrator.planning.input_jobs import InputJobs
from recli.orchestrator.planning.work import PlannedCell
from recli.shared.datasets.dataset import Dataset
from recli.shared.errors import InputError
from recli.shared.names import Axes
from recli.shared.registry import LAYERS, METRICS, MODELS
from recli.shared.specs.grid import GridSpec
from recli.shared.specs.jobs import FinalJob, TrialJob
from recli.shared.specs.models import GraphConfig, Reads, Situation
from recli.shared.specs.recipe import Recipe, nearest_in
from recli.shared.specs.settings import Params
from recli.shared.versions import STAGE_VERSIONS

MAX_JOBS = 200_000


def axes_of(spec: GridSpec) -> Iterator[Axes]:
    """What a model does not read is left out, so such cells coincide."""
    axes: list[list[Any]] = [
        *(axis or [] for axis in (spec.models, spec.graphs, spec.features, spec.kg)),
        *spec.vary.values(),
    ]
    each = ((spec.trials or 0) + spec.seeds) * (spec.folds or 1)
    if (size := math.prod(map(len, axes)) * each) > MAX_JOBS:
        raise InputError(
            f"This grid has {size:,} training jobs, and the limit is {MAX_JOBS:,}. "
            "Submit it in parts, or ask for fewer trials or seeds."
        )
    for model, graph, features, kg, *values in itertools.product(*axes):
        config = MODELS[model]
        if config.needs_knowledge and kg == "none":
            continue
        if config.reads == Reads.PIECES and features == "glove":
            if spec.features == ["glove"]:
                raise InputError(
                    f"{model} trains an encoder, and glove is none. Add --features bert."
                )
            continue
        if not issubclass(config, GraphConfig):  # it reads no graph, and no path
            graph, kg = "", kg.replace("path", "nodes") if config.needs_knowledge else "none"
        features = "" if config.reads == Reads.WORDS else features
        yield Axes(model, graph, features, kg, dict(zip(spec.vary, values, strict=True)))


def plan_cell(spec: GridSpec, dataset: Dataset, inputs: InputJobs, axes: Axes) -> PlannedCell:
    """A setting that the model or the features lack is left out, so such cells coincide."""
    model, given, size = MODELS[axes.model], spec.set | axes.varied, dataset.sizes["train"]
    data = size, dataset.has_types, axes.graph, dataset.train_sentences
    at = Situation(spec.preset, axes.features, axes.kg, *data, given)
    params = model.defaults(at, given.get("optimiser"))
    params |= (chosen := {key: value for key, value in given.items() if key in params})
    axes = replace(axes, varied={key: value for key, value in axes.varied.items() if key in chosen})

    config = model.of(params)
    shards, ready, layers = inputs.features(axes.features, config)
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
    plugins |= MODELS.owners(axes.model) | METRICS.owners(spec.metric)
    recipes = [
        Recipe(
            plugins=tuple(sorted(plugins)),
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
            fold=fold,
            skips_types=dataset.annotated is not None,
        )
        for fold in (range(1, spec.folds + 1) if spec.folds else [None])
    ]
    # No run is trained, and so no result is shown, without its audit.
    needs = [built, ready] + ([entities.vectors, entities.audit] if entities else [])
    whole = training_outline(config, axes, inputs, dataset)._replace(needs=needs)
    folds: list[dict[str, Any]] = [
        {
            "recipe": own.key,
            "plugins": own.plugins,
            "cell": whole._replace(title=whole.title + f", fold {own.fold}" * bool(own.fold)),
        }
        for own in recipes
    ]
    trials = int(min(spec.trials or 0, recipes[0].space_size)) if space else 0
    return PlannedCell(
        **vars(axes),
        recipes=recipes,
        audit_job=entities.audit if entities else None,
        trials=[TrialJob(**own, index=index) for index in range(trials) for own in folds],
        finals=[
            FinalJob(**own, trials=trials, seed=n + 1) for n in range(spec.seeds) for own in folds
        ],
    )
