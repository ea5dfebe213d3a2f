"""The jobs of the `kg` queue."""

import logging
from itertools import chain

import numpy as np

from recli.shared.arrays import Artifact
from recli.shared.downloads.wordnet import WORDNET
from recli.shared.knowledge.compact import write_facts
from recli.shared.knowledge.lookup import Names
from recli.shared.specs.jobs import AuditJob, EmbedJob, FactsJob, LinkJob, WordnetJob
from recli.shared.store.examples import load_labels
from recli.worker.pipeline.knowledge.audit import audit as audit_knowledge
from recli.worker.pipeline.knowledge.facts import Facts
from recli.worker.pipeline.knowledge.links import link as link_entities
from recli.worker.pipeline.knowledge.rdf2vec import embed as rdf2vec
from recli.worker.stages.context import Job
from recli.worker.stages.loading import knowledge_of, parses_of

log = logging.getLogger("recli")


def wordnet(job: Job, spec: WordnetJob) -> str:
    reader = job.pipeline.load(WORDNET)
    from recli.worker.pipeline.knowledge.wordnet import wordnet_triples

    triples = wordnet_triples(reader)
    return job.store.put(f"wordnet-{job.lease.job_id}", lambda path: write_facts(triples, path))


def link(job: Job, spec: LinkJob) -> str:
    graph = _facts(job, spec)
    if spec.wordnet:
        names = [*chain(*job.pipeline.synsets(parses_of(job, spec.parses)))]
    else:
        rows = load_labels(job.database, spec.dataset_hash)
        names = [name or "" for row in rows for name in (row.subject_id, row.object_id)]
    pairs = Names(graph).numbers(names).reshape(-1, 2)
    facts = Facts(graph, pairs)
    links = link_entities(facts, pairs, spec.hops)
    log.info("%d direct facts hidden; %d entities to embed", facts.removed, len(links.entities))
    found = links.knowledge
    arrays = {"offsets": found.offsets, "rows": found.rows, "edges": found.edges}
    meta = {"properties": found.properties, "removed": facts.removed}
    return job.publish(arrays | {"pairs": pairs, "entities": links.entities}, meta)


def embed(job: Job, spec: EmbedJob) -> str:
    (links,) = job.inputs([spec.links])
    facts = Facts(_facts(job, spec), links.arrays["pairs"])
    entities, site = links.arrays["entities"], job.database.site
    vectors = rdf2vec(facts, entities, spec.width, spec.walks, spec.depth, site)
    with_fallback = np.vstack([np.zeros((1, spec.width), np.float32), vectors])
    return job.publish({"vectors": with_fallback, "rows": np.arange(len(with_fallback))})


def audit(job: Job, spec: AuditJob) -> None:
    (links,) = job.inputs([spec.links])
    rows = load_labels(job.database, spec.dataset_hash)
    found = audit_knowledge(knowledge_of(links), [r.split for r in rows], [r.label for r in rows])
    about = {"source": spec.source, "most_hops": spec.hops}
    job.report(about | {"direct_edges_removed": links.meta["removed"]} | found)


def _facts(job: Job, spec: FactsJob) -> Artifact:
    return job.inputs([spec.wordnet])[0] if spec.wordnet else job.upload()
