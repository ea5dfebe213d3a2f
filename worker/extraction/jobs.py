"""The jobs that run an exported model on documents."""

import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

import sqlalchemy as sa

from recli.orchestrator.analysis.lineage import lineage
from recli.orchestrator.queue.leases import holding
from recli.orchestrator.queue.lookup import find_job
from recli.orchestrator.queue.strict_scores import summarise_strict
from recli.orchestrator.queue.summaries import drop_scored_weights
from recli.shared.datasets.annotated.document import Document
from recli.shared.datasets.annotated.matching import entity_matches, relation_matches
from recli.shared.specs.jobs import ExtractJob, StrictJob, TaggerJob
from recli.shared.store import tables
from recli.shared.store.documents import load_documents
from recli.shared.store.records import GridRecord, RunRecord
from recli.worker.extraction.cluster import GIVEN, MODEL
from recli.worker.extraction.extractor import Extractor
from recli.worker.extraction.finders import Finder, finder_for
from recli.worker.extraction.parts import Part
from recli.worker.extraction.run import own_finder
from recli.worker.extraction.scoring import extracted
from recli.worker.inference.classifier import Ensemble
from recli.worker.inference.export import write_run
from recli.worker.stages.context import Job


def strict(job: Job, spec: StrictJob) -> None:
    """It runs the model as an export would hold it, so that the score is that of `extract`."""
    database, grid_job = job.database, tables.grid_job
    tagger = find_job(database, spec.tagger).spec_as(TaggerJob)
    gold = load_documents(database, tagger.corpus_hash, tagger.fold)
    links = sa.select(grid_job).filter_by(job_id=job.lease.job_id)
    with database.read() as connection:
        grid = GridRecord.one(connection, id=connection.execute(links.limit(1)).one().grid_id)
    final, report = lineage(database, grid, find_job(database, spec.final).run_id), {}
    with tempfile.TemporaryDirectory(prefix="recli-model-") as folder:
        write_run(final, Path(folder))
        extractor = Extractor(Ensemble(Path(folder), job.site, job.device), Finder(), 0.0)
        for split, stored in job.inputs([spec.tagger])[0].meta["found"].items():
            found = job.compute(extracted, extractor, _tagged(gold[split], stored))
            matches = entity_matches(gold[split], found), relation_matches(gold[split], found)
            report[split] = dict(zip(("entities", "relations"), matches, strict=True))
    with holding(database, job.lease, exclusive=True) as (connection, row):
        own = sa.update(tables.job).filter_by(id=row.id)
        connection.execute(own.values(report=report | {"seed": tagger.seed}))
        summarise_strict(connection, [link.cell_id for link in connection.execute(links).all()])
        run = RunRecord.one(connection, id=final.run.id)
        spare = drop_scored_weights(connection, run, final.cell.id)
    job.discard(spare)


def _tagged(documents: Sequence[Document], stored: Sequence[dict[str, object]]) -> list[Document]:
    both = zip(documents, stored, strict=True)
    return [Document.from_stored(document.id, document.text, own) for document, own in both]


def extract(job: Job, spec: ExtractJob) -> str:
    with tempfile.TemporaryDirectory(prefix="recli-model-") as folder:
        with tarfile.open(job.store.get(spec.model)) as archive:
            archive.extractall(folder, filter="data")
        model = Ensemble(Path(folder, MODEL), job.site, job.device)
        if spec.entities is None:
            finder = own_finder(model)
        elif spec.entities == GIVEN:
            (finder := Finder()).has_ids = spec.has_ids
        else:
            finder = finder_for(Path(folder, spec.entities), job.site)
        extractor, found = Extractor(model, finder, spec.threshold, spec.window), []
        for batch in job.store.read(spec.documents).meta:
            found += job.compute(extractor.extract, list(map(Part.from_stored, batch)))
    return job.publish({}, found)
