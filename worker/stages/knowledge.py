"""The jobs of the `kg` queue."""

import logging

import numpy as np

from shared.knowledge.compact import write_facts
from shared.knowledge.lookup import Names
from shared.store.arrays import Artifact
from shared.store.examples import load_labels
from worker.knowledge.audit import audit as audit_knowledge
from worker.knowledge.facts import Facts
from worker.knowledge.links import link as link_entities
from worker.stages.context import Job
from worker.stages.inputs import knowledge_of, parses_of

log = logging.getLogger("recli")


def wordnet(job: Job) -> str:
    from worker.knowledge.wordnet import open_wordnet, wordnet_triples

    triples = wordnet_triples(open_wordnet(job.settings))
    return job.store.put(f"wordnet-{job.lease.job_id}", lambda path: write_facts(triples, path))


def link(job: Job) -> str:
    payload, graph = job.lease.payload, _graph(job)
    if "parses" in payload:
        from worker.knowledge.wordnet import open_wordnet, synset_names

        names = synset_names(open_wordnet(job.settings), parses_of(job))
    else:
        with job.database.read() as connection:
            rows = load_labels(connection, payload["dataset_hash"])
        names = [name or "" for row in rows for name in (row.subject_id, row.object_id)]
    pairs = Names(graph).numbers(names).reshape(-1, 2)
    facts = Facts(graph, pairs)
    links = link_entities(facts, pairs, payload["hops"])
    log.info("%d direct facts hidden; %d entities to embed", facts.removed, len(links.entities))
    found = links.knowledge
    arrays = {"offsets": found.offsets, "rows": found.rows, "edges": found.edges}
    meta = {"properties": found.properties, "removed": facts.removed}
    return job.publish(arrays | {"pairs": pairs, "entities": links.entities}, meta)


def embed(job: Job) -> str:
    from worker.knowledge.rdf2vec import embed as rdf2vec

    payload = job.lease.payload
    (links,) = job.inputs([payload["links"]])
    facts = Facts(_graph(job), links.arrays["pairs"])
    vectors = rdf2vec(
        facts, links.arrays["entities"], *(payload[k] for k in ("width", "walks", "depth"))
    )
    with_fallback = np.vstack([np.zeros((1, payload["width"]), np.float32), vectors])
    return job.publish({"vectors": with_fallback, "rows": np.arange(len(with_fallback))})


def audit(job: Job) -> None:
    payload = job.lease.payload
    (links,) = job.inputs([payload["links"]])
    with job.database.read() as connection:
        rows = load_labels(connection, payload["dataset_hash"])
    found = audit_knowledge(knowledge_of(links), [r.split for r in rows], [r.label for r in rows])
    about = {"source": payload["source"], "most_hops": payload["hops"]}
    job.report(about | {"direct_edges_removed": links.meta["removed"]} | found)


def _graph(job: Job) -> Artifact:
    payload = job.lease.payload
    return job.upload() if "upload" in payload else job.inputs([payload["wordnet"]])[0]
