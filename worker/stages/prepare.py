"""The jobs that come before training."""

import logging

from shared.downloads.files import GLOVE
from shared.downloads.parsers import Parser, fetch_parser
from worker.features.encoder import load_encoder
from worker.features.glove import look_up
from worker.graphs.examples import ExampleGraphs, count_oddities
from worker.graphs.graph import Graph, build_graph
from worker.graphs.knowledge import with_knowledge
from worker.graphs.parses import Words
from worker.graphs.semantic import SemanticEdges
from worker.parsing.semantic_edges import semantic_edges, stored_source
from worker.parsing.spacing import spaced
from worker.parsing.spacy_parser import SpacyParser
from worker.stages.context import Job
from worker.stages.inputs import feature_table, knowledge_of, parses_of, sentences_of

log = logging.getLogger("recli")


def parse(job: Job) -> str:
    sentences = sentences_of(job)
    folder = fetch_parser(Parser(**job.lease.payload["parser"]), job.settings)
    parses = job.compute(SpacyParser(folder).parse, sentences)
    log.info("%d sentences, %d tokens", len(sentences), len(parses.words))
    return job.publish(*parses.stored())


def encode(job: Job) -> str:
    payload = job.lease.payload
    if "encoder" in payload:
        sentences = (
            parses_of(job).for_encoder(payload["masked"])
            if "parses" in payload
            else _bank_sentences(job)
        )
        encoded = job.compute(load_encoder(payload, job.settings, job.device).encode, sentences)
    else:
        path = (
            job.store.get(payload["upload"]) if "upload" in payload else GLOVE.fetch(job.settings)
        )
        encoded = job.compute(look_up, parses_of(job).words, path)
        log.info(
            "%.1f%% of tokens have a vector; the rest get zeros", 100 * (encoded.rows > 0).mean()
        )
    log.info("%d tokens, %d dimensions", len(encoded.rows), encoded.vectors.shape[1])
    return job.publish({"vectors": encoded.vectors, "rows": encoded.rows})


def _bank_sentences(job: Job) -> list[Words]:
    shard = slice(job.lease.payload["start"], job.lease.payload["stop"])
    return [spaced(words) for words in job.upload().meta["sentences"][shard]]


def gather(job: Job) -> None:
    """Only a place in the dependencies: it runs when all of an encoder's shards are done."""


def edges(job: Job) -> str:
    payload = job.lease.payload
    shards = job.inputs(payload["features"])
    features = feature_table(shards, job.device) if shards else None
    stored = stored_source(payload, job.store)
    found = job.compute(semantic_edges, payload, stored, parses_of(job), features, job.settings)
    log.info("%d edges; %d sentences without a parse", found.graph.edges.shape[1], found.unparsed)
    arrays, meta = found.graph.stored()
    return job.publish(arrays, meta | {"tokens": found.tokens, "unparsed": found.unparsed})


def graph(job: Job) -> str:
    payload, parses = job.lease.payload, parses_of(job)
    semantic = {name: _joined_edges(job, keys) for name, keys in payload["semantic"].items()}
    parts = {name: found.graph for name, found in semantic.items()}
    whole = job.compute(build_graph, payload["graph"], parses, parts)
    built = job.compute(ExampleGraphs.of, parses, whole, payload["prune"], payload["entities"])
    kept_tokens = int(built.kept.sum())
    if nodes := payload["knowledge"]:
        knowledge = knowledge_of(job.inputs([nodes["links"]])[0])
        built = with_knowledge(built, knowledge if nodes["paths"] else knowledge.without_paths())
    report = {
        **count_oddities(parses, whole),
        "no_parse": {name: found.unparsed for name, found in semantic.items()},
        "sources": payload["sources"],
        "tokens": len(parses.words),
        "kept_tokens": kept_tokens,
        "listed_edges": built.graph.edges.shape[1],
        "edge_types": len(built.graph.types),
    }
    log.info("%s", report)
    job.report(report)
    return job.publish(*built.stored())


def _joined_edges(job: Job, keys: list[str]) -> SemanticEdges:
    shards = [
        SemanticEdges(Graph.from_stored(s.arrays, s.meta), s.meta["tokens"], s.meta["unparsed"])
        for s in job.inputs(keys)
    ]
    return SemanticEdges.join(shards)
