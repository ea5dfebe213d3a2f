"""Turns a spec into cells and jobs. Nothing is queued here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from recli.orchestrator.planning.best import (
    FEW_TEST_EXAMPLES,
    PATIENCE_SECONDS,
    Pick,
    best_folds,
    picks,
)
from recli.orchestrator.planning.cells import axes_of, plan_cell
from recli.orchestrator.planning.defaults import with_defaults, with_knowledge_defaults
from recli.orchestrator.planning.estimates import Workforce
from recli.orchestrator.planning.input_jobs import InputJobs
from recli.orchestrator.planning.tagging import TaggerJobs
from recli.orchestrator.planning.work import PlannedCell, Work
from recli.orchestrator.sources.kg_import import KnowledgeSource, ShowImport, find_knowledge
from recli.orchestrator.sources.named import Source, read_sources
from recli.orchestrator.sources.semantic_graphs import SemanticSources
from recli.shared.datasets.annotated.excerpts import Excerpt, excerpts_of, thinned
from recli.shared.datasets.corpus import TEST
from recli.shared.datasets.dataset import Dataset, load_dataset
from recli.shared.datasets.labels import Scoring
from recli.shared.downloads.parsers import resolve_parser
from recli.shared.errors import InputError
from recli.shared.hashing import rows_key
from recli.shared.site import Site
from recli.shared.specs.grid import GridSpec
from recli.shared.specs.jobs import JobSpec
from recli.shared.store.database import Database
from recli.shared.text import storable

FindKnowledge = Callable[[], KnowledgeSource]


@dataclass(frozen=True)
class Plan(Work):
    spec: GridSpec  # with every default filled in
    dataset: Dataset
    sources: dict[str, str]  # for each semantic graph, where it comes from
    scoring: Scoring
    reasons: list[str]  # for what `--preset best` has picked


def plan_in(
    database: Database,
    spec: GridSpec,
    show: ShowImport,
    rows: object = None,
    workforce: Callable[[], Workforce] = Workforce,
) -> Plan:
    """With what is registered in the database. A knowledge graph's file is imported first."""
    source = with_knowledge_defaults(spec).kg_source
    knowledge = partial(find_knowledge, database, source, show, spec.encoding) if source else None
    registered = read_sources(database)
    return plan_grid(
        spec, database.site, registered, knowledge and cache(knowledge), rows, workforce
    )


def plan_grid(
    spec: GridSpec,
    site: Site,
    registered: Sequence[Source] = (),
    knowledge: FindKnowledge | None = None,
    rows: object = None,
    workforce: Callable[[], Workforce] = Workforce,
) -> Plan:
    """`rows` are a dataset in memory, which stands in for the spec's."""
    source, is_best = spec.dataset if rows is None else rows, spec.preset == "best"
    folds = spec.folds or (best_folds if is_best else None)
    dataset = load_dataset(source, spec.split_seed, site, spec.reading, spec.sample, folds)
    sources = SemanticSources(registered, dataset.sentences_hash, site, spec.srl, spec.srl_archive)
    if not is_best:
        return _planned(Pick(spec, []), dataset, site, sources, knowledge)
    for pick in picks(spec, dataset, workforce()):
        plan = _planned(pick, dataset, site, sources, knowledge)
        if workforce().seconds_for(plan.jobs) <= PATIENCE_SECONDS:
            break
    return plan


def _planned(
    pick: Pick,
    dataset: Dataset,
    site: Site,
    sources: SemanticSources,
    knowledge: FindKnowledge | None,
) -> Plan:
    spec = pick.spec.model_copy(update={"folds": len(dataset.split.folds) or None})
    scoring, excerpts = dataset.scoring(spec.metric, spec.negative_label), list[Excerpt]()
    if (corpus := dataset.annotated) is not None:
        if spec.tagger_epochs != 0:
            excerpts = excerpts_of(corpus, dataset.split, spec.split_seed)
        dataset = replace(dataset, split=thinned(corpus, dataset.split))
    elif spec.tagger_epochs:
        raise InputError("Only an annotated corpus trains a tagger. Leave out --tagger-epochs.")
    corpus_hash = rows_key(map(Excerpt.stored, excerpts))
    spec = with_defaults(spec, sources, scoring)
    wanted = list(filter(pick.has, axes_of(spec)))
    inputs = InputJobs(dataset, site, resolve_parser(spec.parser), sources, knowledge)
    cells: dict[str, PlannedCell] = {}
    for axes in wanted:
        cell = plan_cell(spec, dataset, inputs, axes)
        cells.setdefault(cell.recipe.key, cell)
    taggers: list[JobSpec] = []
    if corpus is not None and excerpts:
        tagging = TaggerJobs(spec, inputs, excerpts, corpus_hash, sum(map(len, corpus.sentences)))
        cells = {key: tagging.added_to(cell) for key, cell in cells.items()}
        taggers += tagging.jobs.values()
    paths = {
        key: storable(path) for key in ("dataset", "kg_source") if (path := getattr(spec, key))
    }
    could_fold = not (spec.folds or dataset.corpus.given_split.sizes["test"])
    tested = int(dataset.corpus.is_telling[dataset.split.places == TEST].sum())
    about = {
        "benchmark": dataset.benchmark,
        "out_of_reach": dataset.out_of_reach,
        "small_test": tested if could_fold and tested < FEW_TEST_EXAMPLES else None,
    }
    columns = {
        "dataset": dataset.name,
        "dataset_hash": dataset.hash,
        "metric": spec.metric,
        "negative_label": spec.negative_label,
        "spec": spec.model_dump() | paths | about,
        "skipped": dataset.skipped or None,
        "folds": spec.folds,
    }
    work = (dataset.examples, [*inputs.jobs.values(), *taggers], list(cells.values()))
    tagged: dict[str, Any] = {"documents": excerpts, "corpus_hash": corpus_hash}
    reasons = pick.reasons
    return Plan(
        spec.name, columns, *work, spec, dataset, inputs.sources, scoring, reasons, **tagged
    )
