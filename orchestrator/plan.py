"""Turns a spec into cells and jobs. Nothing is stored or queued here."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

from orchestrator import defaults
from orchestrator.defaults import Params
from orchestrator.preparation import PlannedJob, Preparation
from orchestrator.recipe import Recipe, nearest_in
from shared.datasets.dataset import Dataset, load_dataset
from shared.errors import InputError, unknown
from shared.hashing import content_key
from shared.metrics import is_semeval_scheme
from shared.settings import Settings
from shared.spec import GridSpec
from shared.versions import STAGE_VERSIONS

MAX_JOBS = 200_000


@dataclass(frozen=True)
class PlannedCell:
    model: str
    graph: str
    features: str
    kg: str
    varied: Params
    recipe: Recipe
    jobs: list[PlannedJob]


@dataclass(frozen=True)
class Plan:
    spec: GridSpec  # with every default filled in
    dataset: Dataset
    preparation: list[PlannedJob]
    cells: list[PlannedCell]

    @property
    def jobs(self) -> list[PlannedJob]:
        return self.preparation + [job for cell in self.cells for job in cell.jobs]

    @property
    def key(self) -> str:
        """Equal for plans that ask for the same work, in whatever order or spelling."""
        return content_key(sorted(job.key for job in self.jobs))


def plan_grid(spec: GridSpec, settings: Settings) -> Plan:
    dataset = load_dataset(spec.dataset, spec.split_seed, settings)
    spec = _with_defaults(spec, dataset)
    axes: list[list[Any]] = [
        spec.models,
        spec.graphs or [],
        spec.features or [],
        spec.kg,
        *spec.vary.values(),
    ]
    if (size := math.prod(map(len, axes)) * ((spec.trials or 0) + spec.seeds)) > MAX_JOBS:
        raise InputError(
            f"This grid has {size:,} training jobs, and the limit is {MAX_JOBS:,}. "
            "Submit it in parts, or ask for fewer trials or seeds."
        )
    preparation = Preparation(dataset, settings)
    cells: dict[str, PlannedCell] = {}
    for model, graph, features, kg, *values in itertools.product(*axes):
        varied = dict(zip(spec.vary, values, strict=True))
        if features == "glove":
            varied.pop("encoder_layers", None)
        recipe, needs = _recipe(spec, dataset, preparation, model, graph, features, varied)
        cell = PlannedCell(model, graph, features, kg, varied, recipe, [])
        cells.setdefault(recipe.key, replace(cell, jobs=_training_jobs(cell, needs, spec, dataset)))
    return Plan(spec, dataset, list(preparation.jobs.values()), list(cells.values()))


def cell_name(graph: str, features: str, varied: Params) -> str:
    settings = [f"{key}={str(value).lower()}" for key, value in sorted(varied.items())]
    return " ".join([graph, features, *settings])


def _with_defaults(spec: GridSpec, dataset: Dataset) -> GridSpec:
    is_demo = spec.dataset.lower() == "demo"
    trials = 0 if spec.preset else defaults.DEMO_TRIALS if is_demo else defaults.TRIALS
    labels = dataset.labels()
    negative = _negative_label(spec.negative_label, labels)
    directed = is_semeval_scheme(labels)
    if spec.metric == "official_f1" and not directed:
        raise InputError(
            "official_f1 needs SemEval's kind of labels, as Cause-Effect(e1,e2) and Other. "
            "Use --metric macro_f1 or micro_f1."
        )
    metric = "official_f1" if directed else "micro_f1" if negative else "macro_f1"
    return spec.model_copy(
        update={
            "graphs": spec.graphs or (defaults.DEMO_GRAPHS if is_demo else defaults.GRAPHS),
            "features": spec.features or (defaults.DEMO_FEATURES if is_demo else defaults.FEATURES),
            "trials": trials if spec.trials is None else spec.trials,
            "metric": spec.metric or metric,
            "negative_label": negative,
        }
    )


def _negative_label(given: str | None, labels: list[str]) -> str | None:
    if given is None:
        usual = (x for name in defaults.NEGATIVE_LABELS for x in labels if x.lower() == name)
        return next(usual, None)
    if given and given not in labels:
        raise unknown("negative label", given, labels)
    return given or None


def _recipe(
    spec: GridSpec,
    dataset: Dataset,
    preparation: Preparation,
    model: str,
    graph: str,
    features: str,
    varied: Params,
) -> tuple[Recipe, list[str]]:
    """The cell's recipe, and the jobs that its training waits for."""
    chosen = spec.set | varied
    settings = defaults.default_settings(spec.preset, features, dataset.sizes["train"]) | chosen
    encoded = preparation.features(features, str(settings.pop("encoder_layers", "")))
    searched = defaults.SEARCH_SPACE | spec.search if spec.trials else {}
    space = {key: values for key, values in searched.items() if key not in chosen}
    starts: list[Params] = []
    for point in defaults.starting_points(settings):
        start = {key: nearest_in(values, point[key]) for key, values in space.items()}
        if start not in starts:
            starts.append(start)
    recipe = Recipe(
        version=STAGE_VERSIONS["train"],
        model=model,
        dataset_hash=dataset.hash,
        metric=str(spec.metric),
        negative_label=spec.negative_label,
        graph=preparation.graph(graph),
        features=encoded.shards,
        fixed={key: value for key, value in settings.items() if key not in space} | encoded.params,
        space=space,
        starts=starts,
    )
    return recipe, [recipe.graph, encoded.ready]


def _training_jobs(
    cell: PlannedCell, needs: list[str], spec: GridSpec, dataset: Dataset
) -> list[PlannedJob]:
    recipe, name = cell.recipe, cell_name(cell.graph, cell.features, cell.varied)
    trials = int(min(spec.trials or 0, recipe.space_size)) if recipe.space else 0
    is_dense = "fully" in cell.graph or "highsyn" in cell.graph
    per_example = (1e-4 if cell.features == "glove" else 5e-4) * (2.2 if is_dense else 1)
    cost = 1 + per_example * dataset.sizes["train"] * int(recipe.fixed["epochs"])

    def job(kind: str, title: str, rank: int, needs: list[str], **payload: int) -> PlannedJob:
        # Any trial but the first can be pruned.
        prunable = kind == "trial" and rank > 0
        return PlannedJob(
            key=content_key(kind, recipe.key, payload),
            kind=kind,
            title=f"{name}, {title}",
            payload={"recipe": recipe.key, **payload},
            needs=needs,
            cost=cost / 2 if prunable else cost,
            cost_class=f"{'search' if prunable else 'train'} {cell.features}",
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
